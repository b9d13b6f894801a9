tilewright_library(Packing NO_MLIR
  Bounds.cpp Checker.cpp Chooser.cpp Csv.cpp CsvReader.cpp FirstFit.cpp
  Layout.cpp Model.cpp Nogoods.cpp Records.cpp Search.cpp Sections.cpp
  Solver.cpp Sweep.cpp)
