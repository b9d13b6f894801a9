//===- Passes.td - Passes over programs of launches -----------------------===//

#ifndef TILEWRIGHT_FUSION_PASSES_TD
#define TILEWRIGHT_FUSION_PASSES_TD

include "mlir/Pass/PassBase.td"

class Fusion_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::tilewright::tile::TileDialect"];
}

def Specialize : Fusion_Pass<"tile-specialize"> {
  let summary = "Give each launch a kernel that knows what the launch guarantees";
  let description = [{
    That is its grid's blocks, and which pointers overlap, are misaligned or are
    never written. No address, length or offset enters a kernel. Launches that
    agree share one kernel, and kernels that nothing launches are removed. In an
    ordered program the scheduler has said all that, and only the options count.
  }];
  let options = [
    Option<"strides", "strides", "bool", "true",
           "Make constants of the scalars that give strides">,
    Option<"overlap", "overlap", "bool", "false",
           "Launches may start before those that they follow have ended">,
    ListOption<"choices", "choices", "int64_t", 
               "By the origin of a grid: the `choice` of its kernels">
  ];
}

def FuseLaunches : Fusion_Pass<"tile-fuse-launches"> {
  let summary = "Fuse producers with consumers, and make one grid of siblings";
  let description = [{
    A consumer is fused if each of its blocks reads just what the same block of
    the producer stored. A temporary that nothing else reads is then not stored.
    Siblings share an input, and neither needs the other.

    An ordered program's kernels are fused already. There, siblings need no
    common input, but must have the same kernel or be too small to fill the GPU.
  }];
}

def OrderLaunches : Fusion_Pass<"tile-order-launches"> {
  let summary = "List in `after` the grids that each must wait for";
  let description = [{
    Two are ordered if the regions that they touch overlap, and one writes.
    Waits that others imply are left out.
  }];
}

def FindConstants : Fusion_Pass<"tile-find-constants"> {
  let summary = "Let a graph's kernels load their weights before their `tile.pdl_wait`";
  let description = [{
    An argument that the graph does not write may still be written by earlier
    work in the stream, which under PDL can be running yet. So one launch becomes
    a fence: it gets a `tile.pdl_wait` of its own, and lets no other start before
    that. In the launches after it, such arguments have the role `constant`.
  }];
}

def PlanWorkspace : Fusion_Pass<"tile-plan-workspace"> {
  let summary = "Pack a program's temporaries into workspaces";
  let description = [{
    Gives split kernels their blocks and scratch. A temporary's offset becomes
    its place in the workspace. Two share bytes only if `after` orders
    their users anyway. Counters have a workspace of their own, and so does each
    place. A large workspace is split at the calls whose tensors are larger.
  }];
}

#endif // TILEWRIGHT_FUSION_PASSES_TD
