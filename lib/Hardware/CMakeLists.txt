tilewright_library(Hardware NO_MLIR GPU.cpp Hardware.cpp Rates.cpp)
