tilewright_library(Planning InPlace.cpp Reuse.cpp SpacePlanner.cpp Spans.cpp
  LINK TilewrightPacking)
