tilewright_library(Ascend
  Arithmetic.cpp Branches.cpp Communication.cpp ControlFlow.cpp Emit.cpp Expr.cpp
  Fifos.cpp Function.cpp Global.cpp Handles.cpp Helpers.cpp Indexing.cpp
  Elementwise.cpp Instructions.cpp Reductions.cpp Selection.cpp VectorCalls.cpp
  Elements.cpp Gathers.cpp Sorts.cpp Tables.cpp
  Lowering.cpp Moves.cpp NameTable.cpp Pitches.cpp Products.cpp Quantisation.cpp
  Reshuffles.cpp ScalarState.cpp Spelling.cpp Synchronisation.cpp TileView.cpp
  Transfers.cpp
  LINK TilewrightAnalysis TilewrightPTODialect MLIRControlFlowDialect MLIREmitCDialect
       MLIRPass MLIRSCFDialect MLIRTargetCpp)
