target_sources(TilewrightTransforms PRIVATE
  Addresses.cpp Calls.cpp Dependences.cpp Explain.cpp FunctionPlan.cpp Hoisting.cpp
  Pipelining.cpp PlanMemory.cpp Reordering.cpp ReportFile.cpp ReportFolder.cpp
  ReportHTML.cpp ReportJSON.cpp ReportLanes.cpp ReportTime.cpp ReportTrace.cpp
  Scheduling.cpp SpaceModel.cpp Stalls.cpp Unrolling.cpp)
