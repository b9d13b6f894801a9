tilewright_library(TileDialect Layout.cpp SharedOps.cpp TileDialect.cpp ValueOps.cpp
  LINK TilewrightInterfaces MLIRMathDialect)
