//===- TableOps.td - Indexed global memory --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_TABLEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_TABLEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

// A load into `mat` takes its indices from global memory.
def Indices : Arg<AnyTypeOf<[PTO_TileBuf, PTO_AnyView]>, "", [MemRead]>,
              Effect<!strconcat("read($_, ", OwnValid, ")")>;

class TableOp<string mnemonic, string name, string tile, dag args>
    : PTO_TileOp<mnemonic, !tolower(name) # "Routine(*this)", args,
                 [MemoryEffects<[MemWrite]>]> {
  let description = [{
    With `coalesce = row`, each index names a row of the table. With `elem`, it
    names an element, counted through all of the table. Without the attribute,
    the shape of the indices decides.
  }];
  let checks = "return verify" # name # "(*this);";
  let targetChecks = "return verify" # name # "ForTarget(*this);";
  let guards = "guard" # name # "(*this, guards);";
  let declarations = [{
    /// Whether the routine reaches global memory through the scalar pipe's cache.
    bool usesDataCache() { return movesScalars(}] # tile # [{, byRow()); }
    bool byRow() { return indexesRows(getCoalesce(), getIndices(), }] # tile # [{); }
  }];
}

def MGatherOp : TableOp<"mgather", "Gather", "getDst()",
    (ins Arg<PTO_AnyView, "", [MemRead]>:$table, Indices:$indices,
         Arg<Optional<PTO_AnyView>, "", [MemRead, MemWrite]>:$staging,
         Writes<"gathered(a, *this)">:$dst,
         OptionalAttr<PTO_CoalesceAttr>:$coalesce,
         OptionalAttr<PTO_GatherOobAttr>:$gatherOob)> {
  let summary = "Loads rows or elements of global memory, by index";
}

def MScatterOp : TableOp<"mscatter", "Scatter", "getSrc()",
    (ins Reads<OwnValid>:$src, Reads<OwnValid>:$indices,
         Arg<PTO_AnyView, "", [MemWrite]>:$table,
         OptionalAttr<PTO_CoalesceAttr>:$coalesce,
         OptionalAttr<PTO_ScatterAtomicAttr>:$scatterAtomicOp,
         OptionalAttr<PTO_ScatterOobAttr>:$scatterOob,
         OptionalAttr<PTO_ScatterConflictAttr>:$scatterConflict)> {
  let summary = "Stores rows or elements to global memory, by index";
}

#endif // TILEWRIGHT_DIALECT_PTO_TABLEOPS_TD
