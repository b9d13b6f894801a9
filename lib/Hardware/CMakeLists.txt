tilewright_library(Hardware Hardware.cpp Rates.cpp)
