tilewright_library(Timeline NO_MLIR Schedule.cpp Simulate.cpp LINK TilewrightHardware)
