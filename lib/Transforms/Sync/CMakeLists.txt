target_sources(TilewrightTransforms PRIVATE
  CheckHazards.cpp InsertSync.cpp OverlapTest.cpp Programs.cpp Reports.cpp Writer.cpp)
