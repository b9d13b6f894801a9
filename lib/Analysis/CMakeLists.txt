tilewright_library(Analysis DataFlow.cpp Hazards.cpp MemoryTrace.cpp PlanCheck.cpp
  LINK TilewrightInterfaces)
