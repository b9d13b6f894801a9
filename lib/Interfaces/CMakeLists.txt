tilewright_library(Interfaces MemoryInterfaces.cpp
  LINK TilewrightHardware TilewrightSupport)
