tilewright_tablegen(TileDialect.td
  .h -gen-dialect-decls
  .cpp -gen-dialect-defs
  Attrs.h -gen-attrdef-decls
  Attrs.cpp -gen-attrdef-defs
  Enums.h -gen-enum-decls
  Enums.cpp -gen-enum-defs
  Types.h -gen-typedef-decls
  Types.cpp -gen-typedef-defs)
tilewright_tablegen(ValueOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(SharedOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(RingOps.td .h -gen-op-decls .cpp -gen-op-defs)
tilewright_tablegen(ProgramOps.td .h -gen-op-decls .cpp -gen-op-defs)
add_subdirectory(Transforms)
