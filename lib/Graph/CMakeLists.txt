tilewright_library(Graph
  Accesses.cpp Cursor.cpp Domain.cpp Heuristics.cpp Index.cpp Nest.cpp Ops.cpp Products.cpp
  Rows.cpp Schedule.cpp SchedulePass.cpp Segment.cpp Segmenter.cpp Tensors.cpp Tracer.cpp
  LINK TilewrightGraphDialect TilewrightTileTransforms MLIRLinalgDialect MLIRTensorDialect)
