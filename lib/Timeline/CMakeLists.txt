tilewright_library(Timeline Schedule.cpp Simulate.cpp LINK TilewrightHardware)
