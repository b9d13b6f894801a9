tilewright_library(Heuristics NO_MLIR
  Layout.cpp MatmulTiling.cpp Split.cpp Tiling.cpp
  LINK TilewrightHardware)
