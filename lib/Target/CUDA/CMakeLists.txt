tilewright_library(CUDA
  Emit.cpp Expressions.cpp KernelWriter.cpp TileFunctions.cpp Launcher.cpp
  MemoryOps.cpp Mma.cpp OrderingOps.cpp ProgramLauncher.cpp RingOps.cpp
  SharedRuns.cpp
  LINK TilewrightAnalysis TilewrightRuntime MLIRFuncDialect)
foreach(part Numbers Tiles Pairs Memory Clipped Shared Ordering Blocks Mma Tma Rings WarpGroups Host)
  tilewright_embed(TilewrightCUDA Prelude/${part}.cuh)
endforeach()
