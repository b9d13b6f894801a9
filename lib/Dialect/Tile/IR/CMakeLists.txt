tilewright_library(TileDialect
  Combiners.cpp CombiningOps.cpp GlobalOps.cpp KernelInfo.cpp ProgramOps.cpp RingOps.cpp
  OrderingOps.cpp SharedOps.cpp TileDialect.cpp ValueOps.cpp Verifiers.cpp
  LINK TilewrightHeuristics TilewrightInterfaces MLIRFunctionInterfaces MLIRMathDialect)
