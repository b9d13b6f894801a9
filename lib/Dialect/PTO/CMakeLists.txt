tilewright_library(PTODialect
  AggregateOps.cpp AsyncOps.cpp BufferOps.cpp Bytecode.cpp
  CommunicationOps.cpp Cores.cpp DebugOps.cpp
  ConvertRules.cpp ElementwiseOps.cpp ElementwiseRules.cpp VectorRules.cpp
  FifoSupport.cpp FlagOps.cpp GlobalOps.cpp Handles.cpp
  FifoLinks.cpp FifoTarget.cpp GatherTarget.cpp IndexingOps.cpp SortTarget.cpp
  Kernel.cpp
  LocalMoves.cpp LoweredPipeOps.cpp MatmulOps.cpp Microscaling.cpp MoveOps.cpp
  OpSupport.cpp Reshuffles.cpp Transfers.cpp
  OtherNames.cpp PTODialect.cpp PTOTypes.cpp PipeOps.cpp QuantOps.cpp
  ReductionOps.cpp Rules.cpp Scratch.cpp SectionOps.cpp SelectOps.cpp Storage.cpp
  SyncOps.cpp Syntax.cpp TableOps.cpp Terms.cpp ValidShape.cpp
  LINK TilewrightInterfaces MLIRFuncDialect MLIRSCFDialect)
