tilewright_library(CUDA
  Emit.cpp Expressions.cpp GraphLauncher.cpp Hopper.cpp KernelWriter.cpp Launcher.cpp
  MemoryOps.cpp
  LINK TilewrightAnalysis TilewrightGraphDialect TilewrightTileDialect MLIRFuncDialect)
foreach(part Numbers Tiles Memory Boxes Shared Blocks Mma Rings WarpGroups Host)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
