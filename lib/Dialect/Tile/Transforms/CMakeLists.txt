tilewright_library(TileTransforms
  AssignLayouts.cpp Bufferize.cpp InsertBarriers.cpp Pipeline.cpp Staging.cpp
  LINK TilewrightAnalysis TilewrightTileDialect MLIRFuncDialect MLIRPass
       MLIRTransformUtils)
