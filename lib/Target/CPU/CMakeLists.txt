add_subdirectory(Primitives)

tilewright_library(CPU
  Builder.cpp Check.cpp Control.cpp Elementwise.cpp Routine.cpp Frame.cpp Global.cpp
  Ordering.cpp Registers.cpp Threads.cpp Tiles.cpp
  LINK TilewrightExecutor TilewrightPrimitives TilewrightTileDialect)
