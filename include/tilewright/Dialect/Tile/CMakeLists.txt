tilewright_tablegen(TileDialect.td
  .h -gen-dialect-decls
  .cpp -gen-dialect-defs
  Attrs.h -gen-attrdef-decls
  Attrs.cpp -gen-attrdef-defs
  Enums.h -gen-enum-decls
  Enums.cpp -gen-enum-defs
  Types.h -gen-typedef-decls
  Types.cpp -gen-typedef-defs)
tilewright_tablegen(TileInterfaces.td .h -gen-op-interface-decls .cpp -gen-op-interface-defs)
tilewright_tablegen(ValueOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(CombiningOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(OrderingOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(GlobalOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(SharedOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(RingOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(ProgramOps.td .h -gen-op-decls .cpp -gen-op-defs)
add_subdirectory(Transforms)
