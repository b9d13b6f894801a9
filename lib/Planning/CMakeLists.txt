tilewright_library(Planning
  InPlace.cpp Overlap.cpp Reuse.cpp SpacePlanner.cpp Spans.cpp
  LINK TilewrightPacking TilewrightTimeline)
