tilewright_library(Races
  Arithmetic.cpp GlobalOps.cpp Races.cpp RegisterOps.cpp Shadow.cpp SharedOps.cpp SyncOps.cpp
  OrderingOps.cpp ThreadBlock.cpp
  LINK TilewrightCPU)
