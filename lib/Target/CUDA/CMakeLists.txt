tilewright_library(CUDA Emit.cpp Expressions.cpp KernelWriter.cpp
  LINK TilewrightTileDialect MLIRFuncDialect)
foreach(part Numbers Tiles Memory Mma)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
