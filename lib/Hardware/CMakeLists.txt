tilewright_library(Hardware Hardware.cpp)
