//===- Passes.td - From linalg on tensors to tile kernels -----------------===//

#ifndef TILEWRIGHT_GRAPH_PASSES_TD
#define TILEWRIGHT_GRAPH_PASSES_TD

include "mlir/Pass/PassBase.td"

class Graph_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::tilewright::graph::GraphDialect", "::tilewright::tile::TileDialect"
  ];
  list<Option> common = [
    Option<"arch", "arch", "std::string", "\"sm_90\"", "cpu, or a GPU's architecture">
  ];
}

def SegmentGraphs : Graph_Pass<"pto-segment"> {
  let summary = "Cut a graph into the sets of ops that become one kernel each";
  let description = [{
    Merges producers with consumers, and then siblings, those that save the most
    bytes first. A merge must be legal, form no cycle, and leave something that a
    scheduler accepts. Views, fills and widening casts belong to no segment, but
    are repeated in all that read them. Each op gets its `graph.segment`, and the
    function's `graph.segments` has the reason for each cut.
  }];
  let options = !listconcat(common, [
    Option<"fuse", "fuse", "bool", "true", "Merge at all">
  ]);
}

def ScheduleGraphs : Graph_Pass<"pto-schedule"> {
  let summary = "Turn a graph into a tile program, with kernels for its segments";
  let description = [{
    Each graph becomes an ordered `tile.program`. A tensor that only kernels see
    is a temporary of it. Segments that are alike share their kernels, which are
    named after their ops.
  }];
  let options = !listconcat(common, [
    ListOption<"choices", "choices", "int64_t",
               "By segment: which of the numbers of parts that are worth timing">
  ]);
}

#endif // TILEWRIGHT_GRAPH_PASSES_TD
