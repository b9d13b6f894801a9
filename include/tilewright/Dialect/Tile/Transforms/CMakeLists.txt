tilewright_tablegen(Passes.td .h "-gen-pass-decls -name Tile")
