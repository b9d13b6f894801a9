tilewright_library(Analysis ControlFlow.cpp DataFlow.cpp Hazards.cpp Indices.cpp
  MemoryTrace.cpp TracePaths.cpp PlanCheck.cpp Polynomial.cpp
  LINK TilewrightAlgebra TilewrightInterfaces)
