tilewright_library(Transforms
  LiftAddresses.cpp ResolveTarget.cpp SupplyScratch.cpp VerifyProgram.cpp
  PlanMemory/Explain.cpp PlanMemory/PlanMemory.cpp PlanMemory/ReportJSON.cpp
  PlanMemory/ReportHTML.cpp PlanMemory/Scheduling.cpp PlanMemory/SpaceModel.cpp
  Raise/CoreRaiser.cpp Raise/Fifos.cpp Raise/Limits.cpp Raise/Raise.cpp
  Raise/RaiseElementwise.cpp Raise/RaiseGlobal.cpp Raise/RaiseIndexing.cpp
  Raise/RaiseMoves.cpp Raise/RaiseReductions.cpp Raise/RaiseSelect.cpp
  Raise/RaiseSorts.cpp Raise/RaiseStack.cpp Raise/RaiseTables.cpp
  Raise/TileBuilder.cpp Raise/TileMemory.cpp Raise/Variables.cpp
  DropIdleCopies.cpp PlanMemory/ReportTime.cpp
  FlattenModules.cpp InlineCalls.cpp Inliner.cpp Legalize.cpp
  FreeBytes.cpp RotateCarriedTiles.cpp
  PlanMemory/ReportFolder.cpp VerifyFifos.cpp VerifyTarget.cpp
  VerifyFifoLinks.cpp
  LINK TilewrightAnalysis TilewrightPlanning TilewrightPTODialect
       TilewrightSync TilewrightSystem TilewrightTileDialect MLIRPass)
add_subdirectory(Sync)
tilewright_embed(TilewrightTransforms PlanMemory/ReportHTML.css)
