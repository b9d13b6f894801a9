tilewright_library(CUDA
  Emit.cpp Expressions.cpp Hopper.cpp KernelWriter.cpp Launcher.cpp MemoryOps.cpp
  LINK TilewrightAnalysis TilewrightTileDialect MLIRFuncDialect)
foreach(part Numbers Tiles Memory Shared Blocks Mma Rings WarpGroups Host)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
