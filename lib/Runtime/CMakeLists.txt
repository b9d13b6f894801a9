tilewright_library(Runtime
  CudaDriver.cpp Description.cpp Executable.cpp GpuGrid.cpp Replay.cpp Workspaces.cpp
  LINK TilewrightCPU ${CMAKE_DL_LIBS})
