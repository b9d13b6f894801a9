tilewright_library(TileTransforms
  Accesses.cpp AssignLayouts.cpp Bufferize.cpp Cut.cpp Dimensions.cpp FitSteps.cpp
  InsertBarriers.cpp MergeHalves.cpp PeelTails.cpp Pipeline.cpp Prediction.cpp Prefetch.cpp
  Producers.cpp Rewrites.cpp ShareLoop.cpp Simplify.cpp SplitWork.cpp Staging.cpp Sweep.cpp TakeTurns.cpp
  LINK TilewrightAnalysis TilewrightTileDialect MLIRFuncDialect MLIRPass MLIRTransforms)
