tilewright_library(Analysis DataFlow.cpp Hazards.cpp Indices.cpp MemoryTrace.cpp PlanCheck.cpp
  LINK TilewrightInterfaces)
