tilewright_library(Driver
  Assembler.cpp CommandLine.cpp Compiler.cpp GenericForm.cpp Limits.cpp Lower.cpp
  OverlapVariants.cpp ParserFaults.cpp Pipelines.cpp Program.cpp Runner.cpp Tilewright.cpp Verify.cpp
  LINK TilewrightAscend TilewrightCUDA TilewrightExecutor TilewrightFusion TilewrightGraph
       TilewrightRaces TilewrightSystem TilewrightTransforms MLIRControlFlowDialect MLIRMemRefDialect
       MLIRParser MLIRTransforms)
