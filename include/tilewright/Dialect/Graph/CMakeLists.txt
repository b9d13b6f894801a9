tilewright_tablegen(GraphDialect.td
  .h "-gen-dialect-decls -dialect=graph"
  .cpp "-gen-dialect-defs -dialect=graph"
  Ops.h -gen-op-decls
  Ops.cpp -gen-op-defs)
