tilewright_library(Support
  ByteSet.cpp Forwarding.cpp Geometry.cpp Loops.cpp Names.cpp Values.cpp
  LINK MLIRArithDialect MLIRIR MLIRSCFDialect)
