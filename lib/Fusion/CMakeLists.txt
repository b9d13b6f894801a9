tilewright_library(Fusion
  FindConstants.cpp FuseKernels.cpp FuseLaunches.cpp JoinLoops.cpp LargeCalls.cpp
  LaunchRanges.cpp Online.cpp OrderLaunches.cpp PlanWorkspace.cpp Regions.cpp
  ShareGrids.cpp Specialize.cpp
  LINK TilewrightPacking TilewrightTileTransforms)
