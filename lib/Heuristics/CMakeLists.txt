tilewright_library(Heuristics NO_MLIR
  AttentionTiling.cpp
  CPUTiling.cpp
  DequantisingTiling.cpp
  Layout.cpp
  MatmulModel.cpp
  MatmulTiling.cpp
  OrderedTiling.cpp
  RowModel.cpp
  RowTiling.cpp
  Split.cpp
  Tiling.cpp
  Timings.cpp
  LINK TilewrightHardware)
