tilewright_library(Graph
  Accesses.cpp
  Buckets.cpp
  Check.cpp
  Cursor.cpp
  Domain.cpp
  Index.cpp
  Kernels.cpp
  Lines.cpp
  MatmulSchedule.cpp
  Matmuls.cpp
  Nest.cpp
  Normalise.cpp
  Ops.cpp
  Ordered.cpp
  Passes.cpp
  RowSchedule.cpp
  Rows.cpp
  Schedule.cpp
  SchedulePass.cpp
  Segment.cpp
  Segmenter.cpp
  Tensors.cpp
  Tracer.cpp
  Traffic.cpp
  TwoStages.cpp
  LINK TilewrightGraphDialect TilewrightTileTransforms
       MLIRControlFlowDialect MLIRLinalgDialect MLIRTensorDialect)
