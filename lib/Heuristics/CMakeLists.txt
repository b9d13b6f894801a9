tilewright_library(Heuristics NO_MLIR
  CPUTiling.cpp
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
