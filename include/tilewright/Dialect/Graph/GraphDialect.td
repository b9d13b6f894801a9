//===- GraphDialect.td - What linalg cannot say about a graph -------------===//

#ifndef TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
#define TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tilewright::graph";
  let summary = "Cuts, outside ops and updates among linalg on tensors, and the host's steps";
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
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, StrAttr:$name, UnitAttr:$aliases,
                       UnitAttr:$ordered);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$name `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)";
}

def UpdateOp : Graph_Op<"update"> {
  let summary = "Writes a value into an argument, after all that reads the argument";
  let arguments = (ins AnyRankedTensor:$value, AnyRankedTensor:$argument);
  let assemblyFormat = "$value `into` $argument attr-dict `:` type($value) `,` type($argument)";
  let hasVerifier = 1;
}

// The host's steps, which `--pto-schedule` leaves.

def AllocOp : Graph_Op<"alloc"> {
  let summary = "Memory for a tensor, whose sizes, strides and offset `layout` gives";
  let arguments = (ins AffineMapAttr:$layout, StrAttr:$place);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$layout `in` $place attr-dict `:` type($result)";
}

def LaunchOp : Graph_Op<"launch"> {
  let arguments = (ins FlatSymbolRefAttr:$kernel, AffineMapAttr:$blocks,
                       Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $kernel `[` $blocks `]` `(` $arguments `)` attr-dict `:` type($arguments)
  }];
}

def RequireOp : Graph_Op<"require"> {
  let summary = "The two results of `sizes` must be equal";
  let arguments = (ins AffineMapAttr:$sizes);
  let assemblyFormat = "$sizes attr-dict";
}

#endif // TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_TD
