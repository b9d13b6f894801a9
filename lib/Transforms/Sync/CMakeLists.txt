target_sources(TilewrightTransforms PRIVATE
  CheckHazards.cpp InsertSync.cpp OverlapTest.cpp Programs.cpp Reports.cpp
  Stretches.cpp Writer.cpp)
