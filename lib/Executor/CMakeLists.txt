tilewright_library(Executor
  Compute.cpp Elements.cpp Environment.cpp Executor.cpp Fifo.cpp Footprint.cpp
  Communication.cpp Limits.cpp Scalars.cpp Selection.cpp Shuffles.cpp
  Global.cpp Issue.cpp MadeUp.cpp Matrix.cpp Memory.cpp Moves.cpp Npy.cpp
  PipeQueues.cpp
  LINK TilewrightPTODialect TilewrightSystem)
