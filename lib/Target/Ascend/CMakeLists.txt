tilewright_library(Ascend
  Arithmetic.cpp ControlFlow.cpp Emit.cpp Expr.cpp Fifos.cpp Function.cpp
  Global.cpp Handles.cpp Helpers.cpp Instructions.cpp Lowering.cpp NameTable.cpp
  Spelling.cpp Synchronisation.cpp
  LINK TilewrightPTODialect MLIREmitCDialect MLIRPass MLIRSCFDialect
       MLIRTargetCpp)
