//===- Bufferize.cpp - Puts tiles in shared memory ------------------------===//

#include "Staging.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_BUFFERIZE
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class Bufferizer {
public:
  explicit Bufferizer(func::FuncOp function)
      : function(function), rewriter(function.getContext()),
        hasWarpOperands(!Config::of(function).wgmma &&
                        suitsWarpRows(function)) {}

  void run() {
    function.walk([&](DotOp dot) { lower(dot); });
    function.walk([&](PaddedLoadOp load) {
      if (streamsBesideMatmuls(load))
        stage(load);
    });
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      llvm::TypeSwitch<Operation *>(op)
          .Case<ExtractOp, GatherOp, RelayoutOp>([&](auto) { lowerToRead(op); })
          .Case<OverlayOp, ScatterMaxOp>([&](auto each) { lower(each); });
    readCopiedLoads();
    function.walk([&](CopyAsyncOp copy) {
      rewriter.setInsertionPointAfter(copy);
      CommitOp::create(rewriter, copy.getLoc());
      rewriter.setInsertionPoint(firstToNeed(copy, copy.getBuffer()));
      WaitOp::create(rewriter, copy.getLoc(), copy.getBuffer(), 0);
    });
  }

private:
  /// If the tile's one reader takes its elements down the columns, as after a
  /// transpose, the length of its runs. Otherwise zero.
  static int64_t runOfTransposingReader(Value tile) {
    auto reader =
        tile.hasOneUse() ? dyn_cast<RelayoutOp>(*tile.user_begin()) : nullptr;
    if (!reader)
      return 0;
    Spread down = layoutOf(reader).getRows();
    return down.lanes.bits && down.lanes.shift == 0 &&
                   layoutOf(tile).getCols().lanes.bits
               ? down.run
               : 0;
  }

  /// What a loop of matmuls computes with, such as weights that are widened on
  /// their way, comes ahead of time just as the operands do.
  bool streamsBesideMatmuls(LoadOp load) const {
    auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
    auto takesRegisters = [&](MmaOp mma) {
      return Config::of(function).wgmma || isTile(mma.getLhs());
    };
    return loop && llvm::any_of(loop.getOps<MmaOp>(), takesRegisters) &&
           constantOf(load.getColStride()) == 1 &&
           bytesOf(load, load.getType().getDimSize(1)) % hw::kLineBytes == 0;
  }

  /// Puts a tile in shared memory where it is made, once for all its readers.
  /// `fragmentLines` is as for `allocateFor`.
  Staged stage(Value tile, int64_t fragmentLines = 0) {
    if (auto transpose = tile.getDefiningOp<TransposeOp>()) {
      Staged staged = stage(transpose.getSource(), fragmentLines);
      return {staged.buffer, staged.view.transposed()};
    }
    if (auto relayout = tile.getDefiningOp<RelayoutOp>())
      return stage(relayout.getSource(), fragmentLines);
    auto [entry, isNew] = stages.try_emplace(tile);
    if (!isNew)
      return entry->second;
    auto load = tile.getDefiningOp<PaddedLoadOp>();
    if (load && !fragmentLines && streamsBesideMatmuls(load))
      fragmentLines = hw::findMma(hw::MmaInstruction::Warp, "f16")->m;
    if (load && fragmentLines) {
      copied.push_back(load);
      return entry->second = startCopy(load, fragmentLines);
    }
    rewriter.setInsertionPointAfterValue(tile);
    int64_t run = fragmentLines ? 0 : runOfTransposingReader(tile);
    Staged staged =
        run ? allocateForTranspose(rewriter, tile.getLoc(), tile, run)
            : allocateFor(rewriter, tile.getLoc(), tile, fragmentLines);
    WriteSharedOp::create(rewriter, tile.getLoc(), staged.buffer, tile,
                          ValueRange(), staged.view);
    return entry->second = staged;
  }

  void replace(Operation *op, Value value) {
    if (auto found = stages.find(op->getResult(0)); found != stages.end()) {
      Staged staged = found->second;
      stages.erase(found);
      stages[value] = staged;
    }
    rewriter.replaceOp(op, value);
  }

  /// Whether a matmul's left operand lies in the registers that it takes.
  bool isInPlace(DotOp dot) const {
    auto has = [&](Value tile, Spreads (*layout)(int64_t, int64_t)) {
      auto [rows, cols] =
          layout(typeOf(tile).getDimSize(0), typeOf(tile).getDimSize(1));
      return layoutOf(tile) == LayoutAttr::get(dot.getContext(), rows, cols);
    };
    Value left = dot.getLhs();
    if (elementBits(left) != 16 || !staysInRegisters(dot))
      return false;
    return Config::of(function).wgmma
               ? has(left, warpGroupLayout)
               : hasWarpOperands && has(left, warpOperandLayout) &&
                     has(dot, warpGroupLayout);
  }

  void lower(DotOp dot) {
    Value left = dot.getLhs();
    const hw::MmaInstruction &mma = *findMma(dot);
    Staged lhs = isInPlace(dot) ? Staged{left, {}} : stage(left, mma.m);
    Staged rhs = stage(dot.getRhs(), hasWarpOperands ? mma.n : mma.m);
    rewriter.setInsertionPoint(dot);
    replace(dot, MmaOp::create(rewriter, dot.getLoc(), lhs.buffer, rhs.buffer,
                               dot.getAddend(), lhs.view, rhs.view,
                               typeOf(left).getElementType(), false));
  }

  void lowerToRead(Operation *op) {
    if (isDead(op->getResult(0)) || staysInThread(op))
      return;
    Staged source = stage(op->getOperand(0));
    rewriter.setInsertionPoint(op);
    replace(op,
            ReadSharedOp::create(rewriter, op->getLoc(),
                                 op->getResult(0).getType(), source.buffer,
                                 op->getOperands().drop_front(), source.view));
  }

  void lower(OverlayOp op) {
    auto end = [](ViewAttr view) {
      return view.getOffset() + view.getGeometry().footprint();
    };
    rewriter.setInsertionPoint(op);
    Location loc = op.getLoc();
    int64_t bytes = std::max(end(op.getBelowView()), end(op.getAboveView()));
    Value buffer = AllocSharedOp::create(
        rewriter, loc, SharedType::get(op.getContext(), bytes), nullptr);
    if (!op.getBelow().getDefiningOp<UndefOp>())
      WriteSharedOp::create(rewriter, loc, buffer, op.getBelow(), ValueRange(),
                            op.getBelowView());
    WriteSharedOp::create(rewriter, loc, buffer, op.getAbove(),
                          op->getOperands().drop_front(2), op.getAboveView());
    replace(op, ReadSharedOp::create(rewriter, loc, op.getType(), buffer,
                                     ValueRange(), op.getBelowView()));
  }

  void lower(ScatterMaxOp op) {
    rewriter.setInsertionPoint(op);
    Location loc = op.getLoc();
    auto [buffer, view] = allocateFor(rewriter, loc, op);
    WriteSharedOp::create(rewriter, loc, buffer, op.getInto(), ValueRange(),
                          view);
    MaxSharedOp::create(rewriter, loc, buffer, op.getRows(), op.getCols(),
                        op.getValues(), view);
    replace(op, ReadSharedOp::create(rewriter, loc, op.getType(), buffer,
                                     ValueRange(), view));
  }

  /// Whether `op` only adds registers to each thread, or drops some.
  static bool staysInThread(Operation *op) {
    return isResize(op) && llvm::all_of(llvm::seq(2U), [&](unsigned axis) {
             Spread from = layoutOf(op->getOperand(0)).along(axis);
             Spread to = layoutOf(op->getResult(0)).along(axis);
             int64_t extent = typeOf(op->getOperand(0)).getDimSize(axis);
             int64_t kept = typeOf(op->getResult(0)).getDimSize(axis);
             return from == to || resized(from, kept) == to ||
                    resized(to, extent) == from;
           });
  }

  static bool isDead(Value tile) {
    return llvm::all_of(tile.getUsers(), [](Operation *user) {
      return isa<TransposeOp, RelayoutOp>(user) && isDead(user->getResult(0));
    });
  }

  /// A copied load's other users read it back from shared memory.
  void readCopiedLoads() {
    for (LoadOp load : copied) {
      if (isDead(load))
        continue;
      Staged staged = stages.at(load);
      rewriter.setInsertionPoint(load);
      rewriter.replaceOpWithNewOp<ReadSharedOp>(
          load, load.getType(), staged.buffer, ValueRange(), staged.view);
    }
    (void)runRegionDCE(rewriter, function->getRegions());
  }

  func::FuncOp function;
  IRRewriter rewriter;
  /// `mma.sync` takes the left operands from registers.
  bool hasWarpOperands;
  DenseMap<Value, Staged> stages;
  SmallVector<LoadOp> copied;
};

struct BufferizePass : impl::BufferizeBase<BufferizePass> {
  void runOnOperation() override { Bufferizer(getOperation()).run(); }
};

} // namespace
} // namespace tilewright::tile
