//===- TileInterfaces.td - What passes ask of the tile dialect's ops ------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TILEINTERFACES_TD
#define TILEWRIGHT_DIALECT_TILE_TILEINTERFACES_TD

include "mlir/IR/OpBase.td"

// TileTraits.h says what each of these means.
let cppNamespace = "::tilewright::tile" in {
def FreeTile : NativeOpTrait<"FreeTile">;
def UniformTile : NativeOpTrait<"UniformTile">;
def ElementwiseTile : NativeOpTrait<"ElementwiseTile">;
def BlockBarrier : NativeOpTrait<"BlockBarrier">;
}

def AxesOpInterface : OpInterface<"AxesOpInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op that says how the axes of its tiles relate. Passes use that to cut
    tiles, to merge them and to change a loop's step. Ask through `axesOf`,
    which also answers for other dialects' ops.
  }];
  let methods = [InterfaceMethod<"", "::tilewright::tile::AxisMap", "getAxes">];
}

def LayoutPeersOpInterface : OpInterface<"LayoutPeersOpInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op in which a thread works on the same positions of several tiles. Those
    must then have one shape and one layout, which this interface verifies.
  }];
  let methods = [
    InterfaceMethod<"Each set of such tiles.", "::tilewright::tile::TileSets",
                    "getLayoutPeers">
  ];
  let verify = "return ::tilewright::tile::verifyLayoutPeers($_op);";
}

def GlobalWindowOpInterface : OpInterface<"GlobalWindowOpInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op that moves a tile between registers and a strided window of global
    memory. `WindowAccess` reads its operands.
  }];
  let methods = [
    InterfaceMethod<"What is loaded or stored.", "::mlir::Value", "getTile">,
    InterfaceMethod<"Whether the window has a `from` corner.", "bool", "isClipped">
  ];
}

def CombiningOpInterface : OpInterface<"CombiningOpInterface"> {
  let cppNamespace = "::tilewright::tile";
  let description = [{
    An op whose one region is an associative function of two states. A state is
    one scalar for each of the op's results, such as a maximum and its index.
    The region takes the scalars of one state, then those of the other.
  }];
  let methods = [
    InterfaceMethod<"The state that leaves any other as it is.",
                    "::mlir::ArrayAttr", "getIdentities">
  ];
  let extraSharedClassDeclaration = [{
    ::mlir::TypedAttr getIdentity(unsigned index) {
      return ::llvm::cast<::mlir::TypedAttr>($_op.getIdentities()[index]);
    }
    /// The function that gives one scalar of the state, if it is just a sum, a
    /// maximum or the like of that scalar's two values.
    std::optional<Combiner> getCombinerOf(unsigned index) {
      return matchCombiner($_op->getRegion(0).front(), index);
    }
    /// The same, if the state has no other scalar.
    std::optional<Combiner> getCombiner() {
      return $_op->getNumResults() == 1 ? getCombinerOf(0) : std::nullopt;
    }
  }];
  let verifyWithRegions = 1;
  let verify = "return ::tilewright::tile::verifyCombiningOp($_op);";
}

#endif // TILEWRIGHT_DIALECT_TILE_TILEINTERFACES_TD
