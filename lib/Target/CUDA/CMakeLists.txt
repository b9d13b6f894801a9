tilewright_library(CUDA
  Emit.cpp Expressions.cpp KernelWriter.cpp Launcher.cpp
  MemoryOps.cpp Mma.cpp ProgramLauncher.cpp RingOps.cpp
  LINK TilewrightAnalysis TilewrightRuntime MLIRFuncDialect)
foreach(part Numbers Tiles Memory Clipped Shared Blocks Mma Rings WarpGroups Host)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
