tilewright_library(System NO_MLIR Files.cpp Tool.cpp LINK MLIRSupport)
set_source_files_properties(Tool.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
