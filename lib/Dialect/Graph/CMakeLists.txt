tilewright_library(GraphDialect GraphDialect.cpp
  LINK MLIRFuncDialect MLIRInferTypeOpInterface)
