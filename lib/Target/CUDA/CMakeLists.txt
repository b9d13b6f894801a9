tilewright_library(CUDA
  Emit.cpp Expressions.cpp GraphLauncher.cpp KernelWriter.cpp Launcher.cpp
  MemoryOps.cpp Mma.cpp RingOps.cpp
  LINK TilewrightAnalysis TilewrightGraphDialect TilewrightTileDialect MLIRFuncDialect)
foreach(part Numbers Tiles Memory Clipped Shared Blocks Mma Rings WarpGroups Host)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
