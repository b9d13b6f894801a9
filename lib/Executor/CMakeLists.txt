tilewright_library(Executor
  Addresses.cpp Communication.cpp Compute.cpp Core.cpp Crew.cpp Elements.cpp
  Environment.cpp Executor.cpp Fifo.cpp Fixpipe.cpp Footprint.cpp Global.cpp
  History.cpp Issue.cpp Limits.cpp MadeUp.cpp Matrix.cpp Memory.cpp
  Microscaling.cpp Moves.cpp Npy.cpp PipeQueues.cpp Scalars.cpp Selection.cpp
  Shuffles.cpp Signals.cpp SmallFloat.cpp
  LINK TilewrightPTODialect TilewrightSystem)
