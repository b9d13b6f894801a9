//===- GraphDialect.td - What linalg cannot say about a graph -------------===//

#ifndef TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
#define TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tilewright::graph";
  let summary = "Cuts, outside ops, updates, scans, sorts and attention among linalg on tensors";
  let description = [{
    A graph is a function of one block. Its `index` arguments are its sizes, and
    are the symbols, in order, of every affine map in this dialect.
  }];
}

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, !listconcat([HasParent<"::mlir::func::FuncOp">], traits)>;

def SegmentSetOp : Graph_Op<"segment_set", [Pure, SameOperandsAndResultType]> {
  let summary = "A copy that is never in one kernel with what reads it";
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def OpaqueOp : Graph_Op<"opaque"> {
  let summary = "An op that the caller runs";
  let description = [{
    Values of type `none` only carry dependences. With `aliases`, results may be
    views of operands. Ops that are `ordered` keep their order. Any other op keeps
    no operand, and gives new memory, which kernels may overwrite.

    It may overwrite the operands whose positions are in `writes`. Every other
    op sees those as they were, and finds the new contents only in its results.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, StrAttr:$name, UnitAttr:$aliases,
                       UnitAttr:$ordered, DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$writes);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$name `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)";
  let hasVerifier = 1;
}

def UpdateOp : Graph_Op<"update"> {
  let summary = "Writes a value into an argument, after all that reads the argument";
  let description = [{
    With a `part`, only that is written. It is a view of the argument, or a
    `linalg.generic` that only looks elements of one up. The result is the
    argument with its new contents, and can be updated in its turn.

    ```mlir
    %row = tensor.extract_slice %cache[%n, 0] [1, 64] [1, 1]
        : tensor<2048x64xf32> to tensor<1x64xf32>
    %new = graph.update %token into %cache at %row : tensor<1x64xf32>
        : tensor<1x64xf32>, tensor<2048x64xf32> -> tensor<2048x64xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$value, AnyRankedTensor:$argument,
                       Optional<AnyRankedTensor>:$part);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
    $value `into` $argument (`at` $part^ `:` type($part))? attr-dict
    `:` type($value) `,` type($argument) (`->` type($result)^)?
  }];
  let hasVerifier = 1;
}

// Each of these works along one axis of its first operand, and keeps the others.
class Graph_OrderedOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat([Pure], traits)> {
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "operands `along` $axis attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def ScanOp : Graph_OrderedOp<"scan", [SameOperandsAndResultType]> {
  let summary = "The inclusive prefix folds along one axis";
  let description = [{
    The combiner is `add`, `mul`, `max` or `min`; `maxunsigned` or `minunsigned`
    for integers; or `logaddexp` for floats. 16-bit floats are folded in `f32`.

    ```mlir
    %sums = graph.scan "add" %x along 1 : tensor<8x1000xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$axis, StrAttr:$combiner);
  let assemblyFormat = "$combiner $source `along` $axis attr-dict `:` type($source)";
}

def SortOp : Graph_OrderedOp<"sort"> {
  let summary = "The least integers along one axis, in ascending order";
  let description = [{
    The elements are `i32` or `i64`, and are compared as signed. The result is as
    long as the source, or has a shorter, static length, as in a top-k.

    ```mlir
    %least = graph.sort %keys along 1 : (tensor<?x256xi64>) -> tensor<?x8xi64>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$axis);
}

def BucketSumOp : Graph_OrderedOp<"bucket_sum"> {
  let summary = "Adds up runs of neighbouring slices, whose lengths come from data";
  let description = [{
    Slice b of the result is the sum of the source's slices from `starts[b]` up to
    `starts[b + 1]`. So `starts` is one longer than the result, like the offsets of a
    CSR matrix. `buckets` says the same the other way round: it gives the b of each
    slice of the source, or a number that is out of range if it is in no run. If the
    two disagree, some of the result is undefined.

    With a gather for its source, this is a scatter-add whose sums have the same order
    on every run.

    ```mlir
    %sums = graph.bucket_sum %rows, %buckets, %starts along 0
        : (tensor<512x64xf32>, tensor<512xi32>, tensor<101xi32>) -> tensor<100x64xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, 1DTensorOf<[I32]>:$buckets,
                       1DTensorOf<[I32]>:$starts, I64Attr:$axis);
}

def AttendOp : Graph_Op<"attend", [Pure, SameVariadicOperandSize]> {
  let summary = "A softmax of the scores' rows, times the values";
  let description = [{
    The scores are M by N, the values N by E, and the result is M by E, each after
    the same batch axes. The weights are rounded to the values' type. A row whose
    scores are all minus infinity gives NaN, or with `safe` zeros.

    A `bias` is added to the scores. It comes with `spans`, four positions for each
    row, which say where that can be skipped:

    ```text
    0         first       clear           end of clear      last        N
    | no weight |  any bias  |  the bias is 0  |  any bias  | no weight |
    ```

    A row's spans must hold for all of its group of 64 rows, or the result is
    undefined. Whatever the scores and the values hold outside them is not read.

    ```mlir
    %o = graph.attend %scores, %v masked(%bias, %spans)
        : (tensor<8x99xf32>, tensor<99x64xf16>, tensor<8x99xf16>, tensor<8x4xi32>)
        -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$scores, RankedTensorOf<[F16, BF16, F32]>:$values,
                       Optional<RankedTensorOf<[F16, BF16, F32]>>:$bias,
                       Optional<RankedTensorOf<[I32]>>:$spans, UnitAttr:$safe);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $scores `,` $values (`masked` `(` $bias^ `,` $spans `)`)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    /// The rows that share their spans, and the positions that those are.
    static constexpr int64_t kGroupRows = 64, kSpanPositions = 4;
  }];
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
