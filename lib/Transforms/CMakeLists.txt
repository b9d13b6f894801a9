tilewright_library(Transforms
  LiftAddresses.cpp ResolveTarget.cpp SupplyScratch.cpp VerifyProgram.cpp
  Raise/CoreRaiser.cpp Raise/Fifos.cpp Raise/Limits.cpp Raise/Raise.cpp
  Raise/RaiseElementwise.cpp Raise/RaiseGlobal.cpp Raise/RaiseIndexing.cpp
  Raise/RaiseMoves.cpp Raise/RaiseReductions.cpp Raise/RaiseSelect.cpp
  Raise/RaiseSorts.cpp Raise/RaiseStack.cpp Raise/RaiseTables.cpp
  Raise/TileBuilder.cpp Raise/TileMemory.cpp Raise/Variables.cpp
  Place/CoreWriter.cpp Place/Cube.cpp Place/Division.cpp Place/Expand.cpp
  Place/PlaceTiles.cpp Place/Tidy.cpp Place/Vector.cpp
  Place/VectorArithmetic.cpp Place/VectorMemory.cpp
  DropIdleCopies.cpp
  FlattenModules.cpp InlineCalls.cpp Inliner.cpp Legalize.cpp
  FreeBytes.cpp RotateCarriedTiles.cpp
  VerifyFifos.cpp VerifyTarget.cpp
  VerifyFifoLinks.cpp
  LINK TilewrightAnalysis TilewrightPlanning TilewrightPTODialect
       TilewrightSync TilewrightSystem TilewrightTileDialect
       TilewrightTileTransforms MLIRGPUDialect MLIRMemRefDialect MLIRPass)
add_subdirectory(PlanMemory)
add_subdirectory(PlanMemrefs)
add_subdirectory(Sync)
tilewright_embed(TilewrightTransforms PlanMemory/ReportHTML.css)
