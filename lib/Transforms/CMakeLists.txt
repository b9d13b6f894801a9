tilewright_library(Transforms
  LiftAddresses.cpp ResolveTarget.cpp SupplyScratch.cpp VerifyProgram.cpp
  PlanMemory/Explain.cpp PlanMemory/PlanMemory.cpp PlanMemory/ReportJSON.cpp
  PlanMemory/ReportHTML.cpp PlanMemory/Scheduling.cpp PlanMemory/SpaceModel.cpp
  Raise/CoreRaiser.cpp Raise/Raise.cpp Raise/RaiseCompute.cpp Raise/TileMemory.cpp
  Raise/Variables.cpp
  LINK TilewrightAnalysis TilewrightPlanning TilewrightPTODialect
       TilewrightTileDialect MLIRPass)
tilewright_embed(TilewrightTransforms PlanMemory/ReportHTML.css)
