tilewright_library(Heuristics NO_MLIR
  Layout.cpp MatmulTiling.cpp OrderedTiling.cpp RowTiling.cpp Split.cpp
  LINK TilewrightHardware)
