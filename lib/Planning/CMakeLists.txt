tilewright_library(Planning NO_MLIR
  InPlace.cpp Ordering.cpp Overlap.cpp Reuse.cpp SpacePlanner.cpp Spans.cpp
  LINK TilewrightPacking TilewrightTimeline)
