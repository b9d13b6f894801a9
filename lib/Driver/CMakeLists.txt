tilewright_library(Driver
  Assembler.cpp CommandLine.cpp Compiler.cpp Descriptions.cpp Graph.cpp Pipelines.cpp
  Program.cpp Runner.cpp
  LINK TilewrightAscend TilewrightCUDA TilewrightExecutor TilewrightFusion TilewrightGraph
       TilewrightTransforms MLIRControlFlowDialect MLIRMemRefDialect MLIRParser MLIRTransforms)
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
