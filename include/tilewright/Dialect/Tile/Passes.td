//===- Passes.td - From values to a planned GPU kernel --------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_PASSES_TD
#define TILEWRIGHT_DIALECT_TILE_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_Pass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::mlir::scf::SCFDialect",
                           "::tilewright::tile::TileDialect"];
}

def SplitWork : Tile_Pass<"tile-split-work"> {
  let summary = "Share each block's work among several, to fill the chip";
  let description = [{
    Cuts tiles along dimensions in which their elements are independent. The
    launch must multiply its blocks by `tile.parts`, and must not pass a buffer
    that is written as any other argument.
  }];
  let options = [
    Option<"blocks", "blocks", "int64_t", "0", "The blocks of the launch">,
    Option<"multiprocessors", "multiprocessors", "int64_t", "0",
           "Those of the GPU">
  ];
}

def AssignLayouts : Tile_Pass<"tile-assign-layouts"> {
  let summary = "Choose the block's size, and each tile's layout";
  let description = [{
    Tiles that meet in elementwise ops share a layout, so that chains stay in
    registers. Products fix theirs; the rest follow the largest tile. Where two
    demands differ, a `tile.relayout` goes between.
  }];
}

def Bufferize : Tile_Pass<"tile-bufferize"> {
  let summary = "Put tiles that cross threads or feed tensor cores in shared memory";
}

def Pipeline : Tile_Pass<"tile-pipeline"> {
  let summary = "Let the loads of inner loops run iterations ahead";
  let description = [{
    Each load whose address follows from the loop's index gets a ring of slots,
    as deep as the shared memory that is free in the loop allows.
  }];
  let options = [
    Option<"capacity", "capacity", "int64_t", "0",
           "Bytes of shared memory, if not the target's">
  ];
}

def InsertBarriers : Tile_Pass<"tile-insert-barriers"> {
  let summary = "Order conflicting accesses to planned bytes";
}

#endif // TILEWRIGHT_DIALECT_TILE_PASSES_TD
