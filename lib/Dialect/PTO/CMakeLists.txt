tilewright_library(PTODialect
  BufferOps.cpp CommunicationOps.cpp ElementwiseOps.cpp FlagOps.cpp GlobalOps.cpp
  IndexingOps.cpp Kernel.cpp MatmulOps.cpp MoveOps.cpp OpSupport.cpp PipeOps.cpp
  PTODialect.cpp PTOTypes.cpp ReductionOps.cpp Scratch.cpp SyncOps.cpp Syntax.cpp
  ValidShape.cpp
  LINK TilewrightInterfaces MLIRFuncDialect MLIRLoopLikeInterface)
