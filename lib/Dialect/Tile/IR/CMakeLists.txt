tilewright_library(TileDialect
  KernelInfo.cpp Layout.cpp ProgramOps.cpp RingOps.cpp SharedOps.cpp Split.cpp TileDialect.cpp ValueOps.cpp
  LINK TilewrightInterfaces MLIRFunctionInterfaces MLIRMathDialect)
