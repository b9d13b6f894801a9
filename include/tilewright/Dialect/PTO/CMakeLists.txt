tilewright_tablegen(PTODialect.td .h -gen-dialect-decls .cpp -gen-dialect-defs)
tilewright_tablegen(PTOAttrs.td
  .h -gen-attrdef-decls
  .cpp -gen-attrdef-defs
  Enums.h -gen-enum-decls
  Enums.cpp -gen-enum-defs)
tilewright_tablegen(PTOTypes.td .h -gen-typedef-decls .cpp -gen-typedef-defs)
tilewright_tablegen(PTOInterfaces.td
  .h -gen-op-interface-decls
  .cpp -gen-op-interface-defs)

tilewright_tablegen(Scratch.td
  .h -gen-op-interface-decls
  .cpp -gen-op-interface-defs)

foreach(family Aggregate Async Buffer Communication Debug Elementwise Flag Global
               Indexing LoweredPipe Matmul Move Pipe Quant Reduction Section Select
               Sync Table)
  tilewright_tablegen(${family}Ops.td .h -gen-op-decls .cpp -gen-op-defs)
endforeach()
