tilewright_library(Heuristics NO_MLIR
  Layout.cpp MatmulTiling.cpp RowTiling.cpp Split.cpp
  LINK TilewrightHardware)
