tilewright_library(Sync
  Claims.cpp CorePairs.cpp CoreRaces.cpp EventIds.cpp Extents.cpp FlowWalk.cpp GlobalConflicts.cpp
  OwnFlags.cpp PipeProgram.cpp PipeState.cpp Places.cpp Propose.cpp Remedies.cpp Select.cpp
  StaticCheck.cpp Steering.cpp SyncPlan.cpp
  LINK TilewrightAnalysis TilewrightPTODialect)
