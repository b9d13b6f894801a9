target_sources(TilewrightTransforms PRIVATE CheckHazards.cpp InsertSync.cpp)
