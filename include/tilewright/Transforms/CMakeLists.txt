tilewright_tablegen(Passes.td .h "-gen-pass-decls -name Transforms")
tilewright_tablegen(MemrefPasses.td .h "-gen-pass-decls -name Memref")
