//===- Passes.td - From values to a planned GPU kernel --------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_Pass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::tilewright::tile::TileDialect"];
}

def Simplify : Tile_Pass<"tile-simplify"> {
  let summary = "Bring a kernel to the form that the other passes expect";
  let description = [{
    Canonicalises, and removes the habits of Ascend code: columns that are read
    as rows, and a matmul that treats its loop's first iteration apart. Like the
    three passes after it, it leaves alone a kernel whose `tile.config` has
    `scheduled`.
  }];
}

def MergeHalves : Tile_Pass<"tile-merge-halves"> {
  let summary = "Do once what two vector cores each did to half of a tile";
}

def FitSteps : Tile_Pass<"tile-fit-steps"> {
  let summary = "Choose how much of a long dimension each iteration takes";
  let description = [{
    Steps shrink until a ring holds three of them, and grow while they leave
    registers or TMA idle.
  }];
}

def SplitWork : Tile_Pass<"tile-split-work"> {
  let summary = "Share each block's work among several, to fill the chip";
  let description = [{
    Cuts tiles along dimensions in which their elements are independent, and
    deals out the iterations of a loop, which is split-K. The
    launch must multiply its blocks by the `parts` of its `tile.config`, and
    supply the parameters whose `tile.role` is scratch.
  }];
  let options = [
    Option<"blocks", "blocks", "int64_t", "0", "The blocks of the launch, unless `tile.guarantees` gives them">,
    Option<"multiprocessors", "multiprocessors", "int64_t", "0",
           "Those of the GPU">
  ];
}

def AssignLayouts : Tile_Pass<"tile-assign-layouts"> {
  let summary = "Choose the block's size, and each tile's layout";
  let description = [{
    Tiles that meet in elementwise ops share a layout, so that chains stay in
    registers. Matmuls fix theirs; the rest follow the largest tile. Where two
    demands differ, a `tile.relayout` goes between. Scans and `tile.accumulate`
    are first expanded into elementwise ops.
  }];
}

def Bufferize : Tile_Pass<"tile-bufferize"> {
  let summary = "Put tiles that cross threads or feed tensor cores in shared memory";
}

def Pipeline : Tile_Pass<"tile-pipeline"> {
  let summary = "Let the loads of inner loops run iterations ahead";
  let description = [{
    Each load whose address follows from the loop's index gets a ring of slots,
    as deep as the shared memory that is free in the loop allows. On sm_90,
    warp specialisation gives the loads of matmul operands to producer warps,
    which use TMA. With `wgmma`, the blocks of a cluster then share their common
    loads, results are stored through TMA, and a launch of many even blocks
    becomes persistent.
  }];
  let options = [
    Option<"multiprocessors", "multiprocessors", "int64_t", "0",
           "Those of the GPU, if known">,
    Option<"capacity", "capacity", "int64_t", "0",
           "Bytes of shared memory, if not the target's">
  ];
}

def Prefetch : Tile_Pass<"tile-prefetch"> {
  let summary = "Make the clipped loads of a loop's next iteration early, into registers";
  let description = "It acts on the kernels whose `tile.config` has `prefetch`.";
}

def PeelTails : Tile_Pass<"tile-peel-tails"> {
  let summary = "Give a loop's last, partial tile a loop of its own, and its masks";
}

def InsertBarriers : Tile_Pass<"tile-insert-barriers"> {
  let summary = "Order conflicting accesses to planned bytes";
}

def OverlapMatmuls : Tile_Pass<"tile-overlap-matmuls"> {
  let summary = "Keep a loop's last `wgmma`s running while the next iteration starts its first";
  let description = "It must run after barriers have been inserted.";
}

def PingPong : Tile_Pass<"tile-ping-pong"> {
  let summary = "Let one warp group use the tensor cores while the other does the rest";
  let description = "It must run after `--tile-overlap-matmuls`.";
}

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PASSES_TD
