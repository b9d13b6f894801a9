tilewright_library(Algebra NO_MLIR IndexRange.cpp LINK MLIRSupport)
