tilewright_library(TileTransforms
  AssignLayouts.cpp Bufferize.cpp Dimensions.cpp InsertBarriers.cpp Pipeline.cpp SplitWork.cpp Staging.cpp
  LINK TilewrightAnalysis TilewrightTileDialect MLIRFuncDialect MLIRPass
       MLIRTransformUtils)
