tilewright_library(Hardware NO_MLIR Hardware.cpp Rates.cpp)
