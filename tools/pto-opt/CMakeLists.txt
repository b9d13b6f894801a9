tilewright_tool(pto-opt main.cpp LINK TilewrightDriver MLIROptLib
  MLIRAffineDialect MLIRGPUDialect MLIRLinalgDialect MLIRVectorDialect)
