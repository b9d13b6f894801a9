tilewright_library(CPU
  Array.cpp Check.cpp Elementwise.cpp Global.cpp Interpret.cpp Tiles.cpp
  LINK TilewrightExecutor TilewrightTileDialect)
