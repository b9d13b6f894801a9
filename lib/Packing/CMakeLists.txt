tilewright_library(Packing
  Bounds.cpp Checker.cpp FirstFit.cpp Search.cpp Sections.cpp Solver.cpp)
