tilewright_library(TileTransforms
  Accesses.cpp AssignLayouts.cpp Bufferize.cpp Cut.cpp Dimensions.cpp FitSteps.cpp Ordering.cpp
  InsertBarriers.cpp MergeHalves.cpp Pdl.cpp PeelTails.cpp Pipeline.cpp Prediction.cpp Prefetch.cpp
  WarpSpecialize.cpp Rewrites.cpp SplitK.cpp Simplify.cpp SplitWork.cpp Staging.cpp Sweep.cpp PingPong.cpp
  OverlapMatmuls.cpp Persist.cpp Tma.cpp
  LINK TilewrightAnalysis TilewrightTileDialect MLIRFuncDialect MLIRPass MLIRTransforms)
