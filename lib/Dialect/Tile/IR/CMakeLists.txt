tilewright_library(TileDialect
  Layout.cpp ProgramOps.cpp RingOps.cpp SharedOps.cpp Split.cpp TileDialect.cpp ValueOps.cpp
  LINK TilewrightInterfaces MLIRFunctionInterfaces MLIRMathDialect)
