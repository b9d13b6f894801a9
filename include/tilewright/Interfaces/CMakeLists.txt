tilewright_tablegen(MemoryInterfaces.td
  .h -gen-op-interface-decls
  .cpp -gen-op-interface-defs
  Types.h -gen-type-interface-decls
  Types.cpp -gen-type-interface-defs)
