//===- Passes.td - Passes over the pto dialect ----------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_TD
#define TILEWRIGHT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FlattenModules : Pass<"pto-flatten-modules", "::mlir::ModuleOp"> {
  let summary = "Bring the functions of nested modules into the outermost";
  let description = [{
    Each keeps the `pto.kernel_kind` of its module. A declaration gives way to
    the definition of the same name. A region that runs once, such as upstream's
    `fusion_region`, gives way to its ops.
  }];
}

def ResolveTarget : Pass<"pto-resolve-target", "::mlir::ModuleOp"> {
  let summary = "Settle the module's architecture";
  let description = [{
    Writes `arch`, if given, to `pto.target_arch`, and gives `left` tiles the
    layout that the architecture demands.
  }];
  let options = [
    Option<"arch", "arch", "std::string", "", "As for `ptoas --pto-arch`">
  ];
}

def VerifyProgram : Pass<"pto-verify-program", "::mlir::ModuleOp"> {
  let summary = "Check the rules that span several ops";
  let description = [{
    Reserve names are unique, FIFO ops agree with their declaration and with the
    other end, structs stay in their scope, entries return nothing and are not
    recursive, and at level 3 every tile has an address.
  }];
  let options = [Option<"level", "level", "unsigned", "2", "1, 2 or 3, or 0 for any">];
}

def VerifyTarget : Pass<"pto-verify-target", "::mlir::ModuleOp"> {
  let summary = "Check that the target's library has each op in its given form";
  let description = [{
    These are the rules that differ between a3 and a5, or that bind neither the
    GPU nor the executor: element types, layouts and the sizes of scratch.
  }];
}

def InlineCalls : Pass<"pto-inline-calls", "::mlir::ModuleOp"> {
  let summary = "Inline the functions that take, return or own tiles";
  let description = [{
    Their tiles are then planned and synchronised with the caller's. A callee
    that declares a FIFO, or is for another kind of core, stays a call.
  }];
}

def RotateCarriedTiles : Pass<"pto-rotate-carried-tiles", "::mlir::ModuleOp"> {
  let summary = "Keep a yielded tile apart from the one that the next trip makes";
  let description = [{
    Each run of an automatic `alloc_tile` makes a new tile. Where a loop still
    uses an earlier one after the new one is written, the op instead takes
    whichever of several tiles no such handle holds.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def Legalize : Pass<"pto-legalize", "::mlir::ModuleOp"> {
  let summary = "Rewrite ops into forms that the target's library does right";
  let description = [{
    Each op says how. Besides, a source that overlaps the destination is first
    copied, unless the routine is right there.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def LiftAddresses : Pass<"pto-lift-addresses", "::mlir::ModuleOp"> {
  let summary = "Recover buffers from given addresses";
  let description = [{
    Handles between which data flows through their addresses become views of one
    `pto.alloc_bytes`, at the same distances from each other. All other tiles,
    and all reserves, become automatic.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def SupplyScratch : Pass<"pto-supply-scratch", "::mlir::ModuleOp"> {
  let summary = "Add the scratch that the target needs and the input omits";
  let description = [{
    Gives each such op an automatic tile as its `tmp`, which PlanMemory places in
    free bytes. Fails if a given address in `vec` is not a constant.
  }];
}

def PlanMemory : Pass<"pto-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Give every on-chip buffer an address";
  let description = [{
    Places automatic tiles and reserves around the given ones, in each address
    space, and checks the plan independently. It serves both dialects. For
    Ascend it first reorders ops if they do not fit, and unrolls loops and moves
    loads ahead where that is faster.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
  let options = [
    Option<"goal", "goal", "::tilewright::planning::Goal",
           "::tilewright::planning::Goal::Speed", "What to aim for", [{
      ::llvm::cl::values(
          clEnumValN(::tilewright::planning::Goal::Speed, "speed",
                     "fit, and spend what is left on overlap"),
          clEnumValN(::tilewright::planning::Goal::Size, "size",
                     "make the peak as low as possible"))
    }]>,
    Option<"budget", "budget", "int64_t", "::tilewright::packing::kDefaultBudget",
           "Search steps for each address space">,
    ListOption<"capacities", "capacity", "std::string",
               "Other capacities, as SPACE=BYTES">,
    Option<"ordersReuse", "order-reuse", "bool", "true",
           "Order reused bytes against a function's own flags">,
    Option<"asWritten", "as-written", "bool", "false",
           "Keep the loops and the order of the ops">,
    Option<"eventIds", "event-ids", "int", "::tilewright::hw::kDefaultEventIds",
           "The ids that synchronisation will have between two pipes">
  ];
}

def DropIdleCopies : Pass<"pto-drop-idle-copies", "::mlir::ModuleOp"> {
  let summary = "Remove each tmov of a tile onto itself";
}

def InsertSync : Pass<"pto-insert-sync", "::mlir::ModuleOp"> {
  let summary = "Order the pipes' conflicting accesses with flags and barriers";
  let description = [{
    Works on the planned bytes, so it comes after PlanMemory. A function's own
    flags are kept, and what they leave uncovered gets flags too.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect", "::tilewright::pto::PTODialect"
  ];
  let options = [
    Option<"eventIds", "event-ids", "int", "::tilewright::hw::kDefaultEventIds",
           "The most ids to use between two pipes">,
    Option<"barriersOnly", "barriers-only", "bool", "false",
           "Put a barrier on all pipes before each op instead">
  ];
}

def CheckHazards : Pass<"pto-check-hazards", "::mlir::ModuleOp"> {
  let summary = "Report races, deadlocks and misused flags on any path";
}

def Raise : Pass<"pto-raise", "::mlir::ModuleOp"> {
  let summary = "Turn pto kernels into the tile dialect";
  let description = [{
    Tiles become values, and a cube and vector pair becomes one function. The
    input may be at any level.
  }];
  let options = [
    Option<"clips", "clip-loads", "bool", "false",
           "Leave what a load does not read undefined, so that no mask folds into it">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::tilewright::tile::TileDialect"
  ];
}

def PlaceTiles : Pass<"pto-place-tiles", "::mlir::ModuleOp"> {
  let summary = "Give open tiles their memories, layouts, moves and cores";
  let description = [{
    Each kernel is raised to values, and written again for the module's Ascend.
    One that mixes matmuls with vector work becomes a cube and a vector function,
    with a FIFO in an automatic reserve for each value that passes between them.
    A module with no open tile stays as it is.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::tilewright::tile::TileDialect"
  ];
}

#endif // TILEWRIGHT_TRANSFORMS_PASSES_TD
