tilewright_library(Sync
  Claims.cpp EventIds.cpp PipeProgram.cpp PipeState.cpp Places.cpp Propose.cpp
  Select.cpp StaticCheck.cpp Steering.cpp SyncPlan.cpp
  LINK TilewrightAnalysis TilewrightPTODialect)
