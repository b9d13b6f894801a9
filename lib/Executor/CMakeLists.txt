tilewright_library(Executor
  Compute.cpp Elements.cpp Environment.cpp Executor.cpp Fifo.cpp Footprint.cpp
  Global.cpp Issue.cpp MadeUp.cpp Memory.cpp Moves.cpp Npy.cpp PipeQueues.cpp
  LINK TilewrightPTODialect)
