//===- GraphDialect.h - What linalg cannot say about a graph --------------===//

#ifndef TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_H
#define TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tilewright/Dialect/Graph/GraphDialect.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Graph/GraphDialectOps.h.inc"

namespace tilewright::graph {

// What a graph may say.
/// On a size: the most that it can be.
inline constexpr StringLiteral kBoundAttrName = "graph.bound";
/// On an argument or an op: a map to the sizes, strides and offset with which
/// the tensor lies in memory, from a multiple of 16 bytes.
inline constexpr StringLiteral kLayoutAttrName = "graph.layout";
/// On an argument or an op: the name of its device.
inline constexpr StringLiteral kPlaceAttrName = "graph.place";
/// On an opaque op: those two, for each result.
inline constexpr StringLiteral kLayoutsAttrName = "graph.layouts";
inline constexpr StringLiteral kPlacesAttrName = "graph.places";
/// On an op: each rank holds only its own term of the result.
inline constexpr StringLiteral kPartialAttrName = "graph.partial";
/// On an argument: the caller gives its memory up, and no other shares it.
inline constexpr StringLiteral kDonatedAttrName = "graph.donated";
/// On such an argument: its memory may also be returned.
inline constexpr StringLiteral kReturnableAttrName = "graph.returnable";

// What the passes have decided.
/// On a copy: it is an op in its own right, and no view.
inline constexpr StringLiteral kKeptAttrName = "graph.kept";
/// On an op: the position of its segment.
inline constexpr StringLiteral kSegmentAttrName = "graph.segment";
/// On the function, and then on its program: a description of each segment.
inline constexpr StringLiteral kSegmentsAttrName = "graph.segments";
/// On an op: why it shares no kernel with another that has this too.
inline constexpr StringLiteral kApartAttrName = "graph.apart";

/// The combiner of a scan that adds up numbers which are given as logarithms.
inline constexpr StringLiteral kLogAddExp = "logaddexp";

/// Whether a function takes or makes tensors.
bool isGraph(func::FuncOp function);

SmallVector<Value> sizesOf(func::FuncOp function);

} // namespace tilewright::graph

#endif // TILEWRIGHT_DIALECT_GRAPH_GRAPHDIALECT_H
