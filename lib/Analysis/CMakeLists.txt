tilewright_library(Analysis DataFlow.cpp Hazards.cpp Indices.cpp MemoryTrace.cpp PlanCheck.cpp
  Polynomial.cpp
  LINK TilewrightInterfaces)
