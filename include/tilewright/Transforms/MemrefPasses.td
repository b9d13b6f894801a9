//===- MemrefPasses.td - The planner, for upstream's dialects -------------===//

#ifndef TILEWRIGHT_TRANSFORMS_MEMREFPASSES_TD
#define TILEWRIGHT_TRANSFORMS_MEMREFPASSES_TD

include "mlir/Pass/PassBase.td"

def PlanMemrefs : Pass<"pto-plan-memrefs", "::mlir::ModuleOp"> {
  let summary = "Pack static memref.allocs into one arena for each memory space";
  let description = [{
    Each becomes a `memref.view` of an arena of `i8`, as small as the search can
    make it. One that escapes is left alone. In workgroup memory, a `gpu.barrier`
    is added wherever reuse needs one.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect"
  ];
  let options = [
    ListOption<"spaces", "spaces", "std::string",
               "workgroup (the default), private, global, default or numbers">,
    ListOption<"capacities", "capacity", "std::string", "Limits, as SPACE=BYTES">,
    ListOption<"reserves", "reserve", "std::string",
               "Bytes of the capacities that others use, as SPACE=BYTES">,
    Option<"budget", "budget", "int64_t", "::tilewright::packing::kDefaultBudget",
           "Search steps for each arena">,
    Option<"reportPath", "report", "std::string", "",
           "Write the plan to a .json or .html file, or to a folder">
  ];
}

#endif // TILEWRIGHT_TRANSFORMS_MEMREFPASSES_TD
