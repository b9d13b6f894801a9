//===- CombiningOps.td - Reductions and scans -----------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_COMBININGOPS_TD
#define TILEWRIGHT_DIALECT_TILE_COMBININGOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

class Tile_CombiningOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat(
          [Pure, IsolatedFromAbove, SingleBlock, CombiningOpInterface, Tile_HasAxes],
          traits)> {
  let results = (outs Variadic<Tile_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
}

class Tile_AlongAxisOp<string mnemonic> : Tile_CombiningOp<mnemonic, [Tile_HasLayoutPeers]> {
  let arguments = (ins Variadic<Tile_Tensor>:$sources, I32Attr:$axis, ArrayAttr:$identities);
  // Builds the region too.
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$source,
                                 "Combiner":$combiner, "unsigned":$axis)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def ReduceOp : Tile_AlongAxisOp<"reduce"> {
  let summary = "Folds one axis of some tiles together";
  let description = [{
    The sources have one shape, and their elements at one position make a state.
    The region combines two states into one, with elementwise ops on scalars. It
    must be associative and commutative, up to rounding, and `identities` is the
    state that changes nothing. The order is the same on every run.

    A lone `add`, `mul`, `max`, `min`, `maxunsigned` or `minunsigned` has a short
    form, with the name in place of the region.

    The axis usually ends with extent 1. If it keeps several elements, each is
    the fold of some of the source's, and the target chooses which: a loop can
    so keep one partial sum in each thread. Once there are layouts, the op folds
    within warps only.

    ```mlir
    !values = tensor<8x64xf32>
    func.func @argmax(%x: !values) -> (tensor<8x1xf32>, tensor<8x1xi32>) {
      %sums = tile.reduce add %x along 1 : !values to tensor<8x1xf32>

      %columns = tile.iota 1 : tensor<8x64xi32>
      %best, %where = tile.reduce %x, %columns along 1
          identities [0xFF800000 : f32, 2147483647 : i32]
          : !values, tensor<8x64xi32> to tensor<8x1xf32>, tensor<8x1xi32> {
      ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
        %greater = arith.cmpf ogt, %a, %b : f32
        %equal = arith.cmpf oeq, %a, %b : f32
        %earlier = arith.cmpi slt, %i, %j : i32
        %tie = arith.andi %equal, %earlier : i1
        %wins = arith.ori %greater, %tie : i1
        %value = arith.select %wins, %a, %b : f32
        %index = arith.select %wins, %i, %j : i32
        tile.yield %value, %index : f32, i32
      }
      return %sums, %where : tensor<8x1xf32>, tensor<8x1xi32>
    }
    ```
  }];
}

def ScanOp : Tile_AlongAxisOp<"scan"> {
  let summary = "The inclusive prefix folds along one axis";
  let description = [{
    Position n of the results is the fold of positions 0 to n of the sources. The
    region and the short form are those of `tile.reduce`, but the region need not
    be commutative: its first state is the earlier one.

    ```mlir
    !t = tensor<8x64xf32>
    func.func @recurrence(%a: !t, %b: !t) -> (!t, !t) {
      %cumsum = tile.scan add %b along 1 : !t

      // h[n] = a[n] * h[n - 1] + b[n]
      %gain, %h = tile.scan %a, %b along 1 identities [1.0 : f32, 0.0 : f32] : !t, !t {
      ^bb0(%a0: f32, %b0: f32, %a1: f32, %b1: f32):
        %both = arith.mulf %a0, %a1 : f32
        %kept = arith.mulf %b0, %a1 : f32
        %sum = arith.addf %kept, %b1 : f32
        tile.yield %both, %sum : f32, f32
      }
      return %cumsum, %h : !t, !t
    }
    ```
  }];
}

class Tile_TypesOfStates<string name>
    : RangedTypesMatchWith<name # " have the types of the states", "states", name,
                           "::llvm::make_range($_self.begin(), $_self.end())">;

def AccumulateOp : Tile_CombiningOp<"accumulate",
    [SameVariadicOperandSize, Tile_TypesOfStates<"parts">, Tile_TypesOfStates<"results">]> {
  let summary = "Folds one iteration's part into the tiles that a loop carries";
  let description = [{
    It applies a region like that of `tile.reduce` to `states` and `parts`,
    position by position. Where the region brings together tiles of different
    shapes, the narrower is broadcast along its axes of extent 1. Along another
    axis it is cropped, or padded as if with the identities.

    If `states` are carried by a loop, the compiler may group the iterations in
    any way: it may change the loop's step, or split the loop among blocks and
    combine their results with the region. So a result stands for this part and
    some unspecified set of the others. The loop may add terms to a result before
    it yields it, if the region is linear in that result.

    In an online softmax, the op raises the running maximum and rescales the sum.
    The new terms are then added at the new maximum.

    ```mlir
    !column = tensor<8x1xf32>
    !piece = tensor<8x64xf32>
    func.func @softmax_step(%max: !column, %sum: !column, %x: !piece, %zero: !column)
        -> (!column, !column) {
      %top = tile.reduce max %x along 1 : !piece to !column
      %new_max, %rescaled = tile.accumulate %max, %sum with %top, %zero
          identities [0xFF800000 : f32, 0.0 : f32] : !column, !column {
      ^bb0(%m0: f32, %s0: f32, %m1: f32, %s1: f32):
        // A floor keeps two empty states from giving NaN.
        %floor = arith.constant -3.0e38 : f32
        %m = arith.maximumf %m0, %m1 : f32
        %finite = arith.maximumf %m, %floor : f32
        %d0 = arith.subf %m0, %finite : f32
        %d1 = arith.subf %m1, %finite : f32
        %e0 = math.exp %d0 : f32
        %e1 = math.exp %d1 : f32
        %t0 = arith.mulf %s0, %e0 : f32
        %t1 = arith.mulf %s1, %e1 : f32
        %s = arith.addf %t0, %t1 : f32
        tile.yield %m, %s : f32, f32
      }
      %shift = tile.broadcast %new_max : (!column) -> !piece
      %shifted = arith.subf %x, %shift : !piece
      %terms = math.exp %shifted : !piece
      %part = tile.reduce add %terms along 1 : !piece to !column
      %new_sum = arith.addf %rescaled, %part : !column
      return %new_max, %new_sum : !column, !column
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_Tensor>:$states, Variadic<Tile_Tensor>:$parts,
                       ArrayAttr:$identities);
  let assemblyFormat = [{
    $states `with` $parts `identities` $identities attr-dict `:` type($states) $region
  }];
}

def YieldOp : Tile_Op<"yield",
    [Pure, Terminator, ParentOneOf<["ReduceOp", "ScanOp", "AccumulateOp"]>]> {
  let summary = "Gives the combined state, at the end of a region";
  let description = [{
    It takes one scalar for each result of the op around it.

    ```mlir
    func.func @any_bits(%x: tensor<8x64xi32>) -> tensor<8x1xi32> {
      %bits = tile.reduce %x along 1 identities [0 : i32] : tensor<8x64xi32> to tensor<8x1xi32> {
      ^bb0(%a: i32, %b: i32):
        %either = arith.ori %a, %b : i32
        tile.yield %either : i32
      }
      return %bits : tensor<8x1xi32>
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_Number>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // TILEWRIGHT_DIALECT_TILE_COMBININGOPS_TD
