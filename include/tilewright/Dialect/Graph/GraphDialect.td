//===- GraphDialect.td - What linalg cannot say about a graph -------------===//

#ifndef TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
#define TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tilewright::graph";
  let summary = "Cuts, outside ops and updates among linalg on tensors";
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
    views of operands. Ops that are `ordered` keep their order.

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

#endif // TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
