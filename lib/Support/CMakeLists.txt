tilewright_library(Support ByteSet.cpp Geometry.cpp Loops.cpp Names.cpp Values.cpp
  LINK MLIRArithDialect MLIRIR MLIRSCFDialect)
