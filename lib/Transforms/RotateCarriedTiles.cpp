//===- RotateCarriedTiles.cpp - Gives each trip a tile of its own ---------===//

#include "RotateCarriedTiles.h"
#include "Structured.h"
#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
#define GEN_PASS_DEF_ROTATECARRIEDTILES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using Handles = llvm::SetVector<Value>;

/// The handles that `use` passes its tile on to, through control flow or views.
SmallVector<Value, 2> handlesFrom(OpOperand &use) {
  if (isa<WindowOpInterface>(use.getOwner()))
    return {use.getOwner()->getResult(0)};
  return forwardedTo(use);
}

/// `handle`, and all that may come to stand for its tile.
Handles findAliases(Value handle) {
  Handles aliases;
  aliases.insert(handle);
  for (size_t i = 0; i < aliases.size(); ++i)
    for (OpOperand &use : aliases[i].getUses())
      aliases.insert_range(handlesFrom(use));
  return aliases;
}

/// The outermost loop that carries the tile from one trip to the next, or null.
Operation *findCarrier(pto::AllocTileOp alloc, const Handles &aliases) {
  Operation *carrier = nullptr;
  for (Value alias : aliases)
    if (Operation *loop = alias.getParentBlock()->getParentOp();
        isa<BlockArgument>(alias) && loop->isAncestor(alloc) &&
        (!carrier || loop->isAncestor(carrier)))
      carrier = loop;
  return carrier;
}

/// Finds whether one place is enough for all the tiles that an op makes.
class ClobberAnalysis {
public:
  ClobberAnalysis(pto::AllocTileOp alloc, const Handles &aliases)
      : alloc(alloc), aliases(aliases) {}

  /// Whether a handle is used after a newer tile would have overwritten it.
  bool findsClobber() {
    Ages ages;
    auto function = alloc->getParentOfType<FunctionOpInterface>();
    visit(function.getFunctionBody(), ages);
    return isClobbered;
  }

private:
  /// What a handle may stand for: the latest tile, an earlier one that is
  /// still whole, or one that has been overwritten.
  enum Age : uint8_t { Latest = 1, Earlier = 2, Lost = 4 };
  using Ages = DenseMap<Value, unsigned>;

  static bool merge(Ages &into, const Ages &from) {
    bool grew = false;
    for (auto [handle, age] : from) {
      unsigned &known = into[handle];
      grew |= (age & ~known) != 0;
      known |= age;
    }
    return grew;
  }

  /// Each `from` becomes `to`, in all handles but `except`.
  static void grow(Ages &ages, Age from, Age to, Value except = {}) {
    for (auto &[handle, age] : ages)
      if (handle != except && (age & from))
        age = (age & ~from) | to;
  }

  /// All of an op's operands are passed on at once.
  void forward(Operation *op, Ages &ages) const {
    SmallVector<std::pair<Value, unsigned>> passed;
    for (OpOperand &use : op->getOpOperands())
      if (isa<pto::TileBufType>(use.get().getType()))
        for (Value next : handlesFrom(use))
          if (aliases.contains(next))
            passed.emplace_back(next, ages.lookup(use.get()));
    for (auto [next, age] : passed)
      ages[next] = 0;
    for (auto [next, age] : passed)
      ages[next] |= age;
  }

  void visit(Region &region, Ages &ages) {
    visitInOrder(
        region, [&](scf::IfOp branch) { visitBranch(branch, ages); },
        [&](Operation *loop) { visitLoop(loop, ages); },
        [&](Operation *op) { visitPlain(op, ages); });
  }

  void visitBranch(scf::IfOp branch, Ages &ages) {
    Ages other = ages;
    visit(branch.getThenRegion(), ages);
    visit(branch.getElseRegion(), other);
    merge(ages, other);
  }

  /// What a loop has seen is kept, so that a nest takes no exponential time.
  void visitLoop(Operation *loop, Ages &ages) {
    forward(loop, ages);
    merge(ages, seen[loop]);
    for (bool grew = true; grew;) {
      grew = false;
      Ages trip = ages;
      for (Region &region : loop->getRegions()) {
        visit(region, trip);
        grew |= merge(ages, trip);
      }
    }
    seen[loop] = ages;
  }

  void visitPlain(Operation *op, Ages &ages) {
    if (op == alloc) {
      grow(ages, Latest, Earlier);
      ages[alloc] = Latest;
      return;
    }
    forward(op, ages);
    SmallVector<Access, 4> accesses;
    if (auto described = dyn_cast<AccessOpInterface>(op))
      described.getAccesses(accesses);
    else if (isa<CallOpInterface>(op))
      for (OpOperand &use : op->getOpOperands())
        accesses.push_back({&use, Access::Write, {}});

    auto isLost = [&](const Access &access) {
      return ages.lookup(access.operand->get()) & Lost;
    };
    isClobbered |= llvm::any_of(accesses, isLost);
    for (const Access &write : accesses) {
      Value written = write.operand->get();
      if (write.kind == Access::Read || !(ages.lookup(written) & Latest))
        continue;
      grow(ages, Earlier, Lost, written);
      isClobbered |= llvm::any_of(accesses, [&](const Access &access) {
        return isLost(access) && !worksInPlace(access, written);
      });
    }
  }

  /// A window may start elsewhere in the tile, and so is not in place.
  bool worksInPlace(const Access &read, Value written) const {
    return read.inPlace && written.getType() == alloc->getResult(0).getType() &&
           read.operand->get().getType() == written.getType();
  }

  pto::AllocTileOp alloc;
  const Handles &aliases;
  DenseMap<Operation *, Ages> seen;
  bool isClobbered = false;
};

/// Whether control flow defines the handle, and not an op that works on it.
bool isPassedIn(Value handle) {
  return isa<BlockArgument>(handle) || handle.getDefiningOp()->getNumRegions();
}

/// Whether `handle`, which is defined before `op`, may be used after it.
bool outlives(Value handle, Operation *op, DominanceInfo &dominance) {
  return llvm::any_of(handle.getUsers(), [&](Operation *user) {
    if (!dominance.properlyDominates(user, op) ||
        user->getBlock() != handle.getParentBlock())
      return true;
    return isa<WindowOpInterface, arith::SelectOp>(user) &&
           outlives(user->getResult(0), op, dominance);
  });
}

/// Replaces an allocation with a choice among several. The number of the tile
/// that each handle stands for follows it through an array on the stack.
class Rotation {
public:
  Rotation(pto::AllocTileOp alloc, const Handles &aliases, Operation *carrier)
      : alloc(alloc), aliases(aliases), carrier(carrier), loc(alloc.getLoc()),
        place(isa<NameLoc>(loc) ? cast<NameLoc>(loc).getChildLoc() : loc),
        builder(carrier) {}

  void apply() {
    DominanceInfo dominance;
    SmallVector<Value> held;
    for (Value alias : aliases)
      if (isPassedIn(alias) &&
          carrier->isAncestor(alias.getParentBlock()->getParentOp())) {
        cells.insert(alias);
        if (dominance.properlyDominates(alias, alloc) &&
            outlives(alias, alloc, dominance))
          held.push_back(alias);
      }
    array = pto::DeclareLocalArrayOp::create(
        builder, place,
        builder.getType<pto::LocalArrayType>(ArrayRef<int64_t>(cells.size()),
                                             builder.getI32Type()));
    SmallVector<Value> tiles = allocate(held.size() + 1);
    Value chosen = choose(tiles, held);
    carrier->walk([&](Operation *op) { recordNumbers(op); });
    builder.setInsertionPoint(alloc);
    alloc.replaceAllUsesWith(
        pto::withValidShape(builder, loc, chosen, alloc.getType(),
                            alloc.getValidRow(), alloc.getValidCol()));
    alloc.erase();
  }

private:
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(builder, place, value, 32);
  }
  Value cellOf(Value handle) {
    return compute<arith::ConstantIndexOp>(llvm::find(cells, handle) -
                                           cells.begin());
  }
  template <typename Op, typename... Args>
  Value compute(Args... args) {
    return Op::create(builder, place, args...);
  }

  SmallVector<Value> allocate(size_t count) {
    pto::TileSpec spec = wholly(alloc.getType().getSpec());
    SmallVector<Value> tiles;
    for (size_t i = 0; i < count; ++i)
      tiles.push_back(pto::AllocTileOp::create(
          builder, loc, builder.getType<pto::TileBufType>(spec),
          /*addr=*/Value(), Value(), Value()));
    return tiles;
  }

  /// It is -1 for a handle to another tile.
  Value numberOf(Value handle) {
    if (Value known = numbers.lookup(handle))
      return known;
    if (!aliases.contains(handle))
      return number(-1);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(handle);
    Value found;
    if (cells.contains(handle))
      found = compute<pto::LocalArrayGetOp>(builder.getI32Type(), array,
                                            cellOf(handle));
    else if (auto select = handle.getDefiningOp<arith::SelectOp>()) {
      Value first = numberOf(select.getTrueValue());
      Value second = numberOf(select.getFalseValue());
      found = compute<arith::SelectOp>(select.getCondition(), first, second);
    } else if (auto view = handle.getDefiningOp<WindowOpInterface>())
      found = numberOf(view->getOperand(0));
    else
      found = number(-1);
    return numbers[handle] = found;
  }

  /// The last tile that none of `held` stands for.
  Value choose(ArrayRef<Value> tiles, ArrayRef<Value> held) {
    builder.setInsertionPoint(alloc);
    Value tile = tiles[0], slot = number(0);
    for (size_t i = 1; i < tiles.size(); ++i) {
      Value candidate = number(i), isFree;
      for (Value handle : held) {
        Value differs = compute<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                               numberOf(handle), candidate);
        isFree = isFree ? compute<arith::AndIOp>(isFree, differs) : differs;
      }
      slot = compute<arith::SelectOp>(isFree, candidate, slot);
      tile = arith::SelectOp::create(builder, loc, isFree, tiles[i], tile);
    }
    numbers[alloc] = slot;
    return tile;
  }

  void recordNumbers(Operation *op) {
    builder.setInsertionPoint(op);
    for (OpOperand &use : op->getOpOperands())
      if (isa<pto::TileBufType>(use.get().getType()))
        for (Value next : forwardedTo(use))
          if (cells.contains(next)) {
            Value passed = numberOf(use.get());
            pto::LocalArraySetOp::create(builder, place, array, cellOf(next),
                                         passed);
          }
  }

  pto::AllocTileOp alloc;
  const Handles &aliases;
  Operation *carrier;
  /// With the tile's name, and without.
  Location loc, place;
  OpBuilder builder;
  Value array;
  /// The handles that have a cell of the array.
  Handles cells;
  DenseMap<Value, Value> numbers;
};

struct RotateCarriedTilesPass
    : impl::RotateCarriedTilesBase<RotateCarriedTilesPass> {
  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    if (!rotateCarriedTiles(getOperation()))
      markAllAnalysesPreserved();
  }
};

} // namespace

bool rotateCarriedTiles(Operation *root) {
  SmallVector<pto::AllocTileOp> automatic;
  root->walk([&](pto::AllocTileOp alloc) {
    if (!alloc.getAddr())
      automatic.push_back(alloc);
  });
  bool changed = false;
  for (pto::AllocTileOp alloc : automatic) {
    Handles aliases = findAliases(alloc);
    Operation *carrier = findCarrier(alloc, aliases);
    if (carrier && ClobberAnalysis(alloc, aliases).findsClobber()) {
      Rotation(alloc, aliases, carrier).apply();
      changed = true;
    }
  }
  return changed;
}

} // namespace tilewright
