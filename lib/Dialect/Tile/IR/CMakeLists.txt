tilewright_library(TileDialect Layout.cpp SharedOps.cpp Split.cpp TileDialect.cpp ValueOps.cpp
  LINK TilewrightInterfaces MLIRMathDialect)
