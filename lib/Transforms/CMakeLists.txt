tilewright_library(Transforms
  LiftAddresses.cpp ResolveTarget.cpp SupplyScratch.cpp VerifyProgram.cpp
  PlanMemory/Explain.cpp PlanMemory/PlanMemory.cpp PlanMemory/ReportJSON.cpp
  PlanMemory/ReportHTML.cpp PlanMemory/Scheduling.cpp PlanMemory/SpaceModel.cpp
  Raise/CoreRaiser.cpp Raise/Raise.cpp Raise/RaiseCompute.cpp Raise/TileMemory.cpp
  Sync/CheckHazards.cpp Sync/InsertSync.cpp DropIdleCopies.cpp PlanMemory/ReportTime.cpp
  Raise/Limits.cpp Raise/Variables.cpp
  FlattenModules.cpp VerifyFifos.cpp VerifyTarget.cpp
  LINK TilewrightAnalysis TilewrightPlanning TilewrightPTODialect
       TilewrightSync TilewrightTileDialect MLIRPass)
tilewright_embed(TilewrightTransforms PlanMemory/ReportHTML.css)
