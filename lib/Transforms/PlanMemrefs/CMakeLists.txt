target_sources(TilewrightTransforms PRIVATE PlanMemrefs.cpp Threads.cpp Uses.cpp)
