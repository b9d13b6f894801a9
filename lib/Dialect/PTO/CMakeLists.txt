tilewright_library(PTODialect
  AggregateOps.cpp AsyncOps.cpp BufferOps.cpp Bytecode.cpp
  CommunicationOps.cpp Cores.cpp DebugOps.cpp
  ElementwiseOps.cpp
  FifoSupport.cpp FlagOps.cpp GlobalOps.cpp Handles.cpp
  IndexingOps.cpp
  Kernel.cpp
  LoweredPipeOps.cpp MatmulOps.cpp MoveOps.cpp OpSupport.cpp
  OtherNames.cpp PTODialect.cpp PTOTypes.cpp PipeOps.cpp QuantOps.cpp
  ReductionOps.cpp Rules.cpp Scratch.cpp SectionOps.cpp SelectOps.cpp Storage.cpp
  SyncOps.cpp Syntax.cpp TableOps.cpp Terms.cpp ValidShape.cpp
  LINK TilewrightInterfaces MLIRFuncDialect MLIRLoopLikeInterface)
