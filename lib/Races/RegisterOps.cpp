//===- RegisterOps.cpp - Ops that touch no memory -------------------------===//
//
// As on the GPU, a thread sees only its own registers, and in a reduction those
// of its warp. So a wrong layout gives a wrong result here too.
//
//===----------------------------------------------------------------------===//

#include "ThreadBlock.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::races {
namespace {

using namespace tile;

/// The bits of a thread's index that a field reads.
int64_t maskOf(ThreadField field) { return (field.size() - 1) << field.shift; }

uint64_t bitsOf(Attribute number) {
  auto real = dyn_cast<FloatAttr>(number);
  return (real ? real.getValue().bitcastToAPInt()
               : cast<IntegerAttr>(number).getValue())
      .getZExtValue();
}

} // namespace

uint64_t Warp::registerOf(Value tile, int lane, int64_t i, int64_t j) const {
  int64_t rows = layoutOf(tile).getRows().count,
          cols = layoutOf(tile).getCols().count;
  return i < rows && j < cols ? (*this)[tile][(lane * rows + i) * cols + j] : 0;
}

void Warp::forEachHeld(Value tile,
                       function_ref<void(const Held &)> visit) const {
  Spread down = layoutOf(tile).getRows(), across = layoutOf(tile).getCols();
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t used = maskOf(down.lanes) | maskOf(down.warps) |
                 maskOf(across.lanes) | maskOf(across.warps);
  auto steps = llvm::map_to_vector(llvm::seq(across.count), [&](int64_t j) {
    return across.position(0, j);
  });
  Held held = {};
  for (held.lane = 0; held.lane < hw::kWarpSize; ++held.lane) {
    int64_t id = thread(held.lane), left = across.position(id, 0);
    held.isOwner = (id & ~used) == 0;
    for (held.i = 0; held.i < down.count; ++held.i) {
      held.row = down.position(id, held.i);
      for (held.j = 0; held.j < across.count; ++held.j, ++held.index) {
        held.col = left + steps[held.j];
        held.exists = held.row < rows && held.col < cols;
        visit(held);
      }
    }
  }
}

void Warp::define(Value tile, function_ref<uint64_t(const Held &)> element) {
  // A truth value from memory may have other bits set.
  uint64_t mask =
      typeOf(tile).getElementType().isInteger(1)
          ? 1
          : llvm::maskTrailingOnes<uint64_t>(8 * wordBytes(tile.getType()));
  Words words;
  forEachHeld(tile,
              [&](const Held &held) { words.push_back(element(held) & mask); });
  values[tile] = std::move(words);
}

void ThreadBlock::runElementwise(Warp &warp, Operation *op) {
  // Its condition may be a scalar where the rest are tiles, or pointers.
  if (isa<arith::SelectOp>(op) && !isTile(op->getOperand(0))) {
    Words chosen =
        warp[op->getOperand(warp.integer(op->getOperand(0)) ? 1 : 2)];
    warp.values[op->getResult(0)] = std::move(chosen);
    return;
  }
  auto results = grid.arithmetic.applyToEach(
      op, llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) {
        return ArrayRef<uint64_t>(warp[operand]);
      }));
  isStopped |= failed(results);
  if (succeeded(results))
    for (auto [result, words] : llvm::zip(op->getResults(), *results))
      warp.values[result] = std::move(words);
}

/// Runs the region's scalar ops on all of a warp's states at once.
ThreadBlock::States ThreadBlock::combineStates(Operation *op, const States &a,
                                               const States &b) {
  Block &body = op->getRegion(0).front();
  DenseMap<Value, Words> values;
  for (auto [argument, words] :
       llvm::zip(body.getArguments(), llvm::concat<const Words>(a, b)))
    values[argument] = words;
  for (Operation &inner : body.without_terminator()) {
    FailureOr<States> results = failure();
    if (auto constant = dyn_cast<arith::ConstantOp>(inner))
      results = States{Words(a[0].size(), bitsOf(constant.getValue()))};
    else
      results = grid.arithmetic.applyToEach(
          &inner, llvm::map_to_vector<3>(inner.getOperands(), [&](Value v) {
            return ArrayRef<uint64_t>(values.at(v));
          }));
    isStopped |= failed(results);
    if (isStopped)
      return a;
    for (auto [result, words] : llvm::zip(inner.getResults(), *results))
      values[result] = std::move(words);
  }
  return llvm::map_to_vector<1>(body.back().getOperands(),
                                [&](Value v) { return values.at(v); });
}

/// Each thread folds its own registers. Then lanes trade by butterfly shuffles,
/// over the bits of their index that the result no longer tells apart.
void ThreadBlock::reduce(Warp &warp, ReduceOp op) {
  unsigned axis = op.getAxis();
  Value result = op.getResult(0);
  Spread from = layoutOf(op.getSources()[0]).along(axis);
  int64_t extent = typeOf(op.getSources()[0]).getDimSize(axis);
  States total;
  for (int64_t k = 0; k < from.count; ++k) {
    States part(op.getNumResults());
    for (auto [n, source] : llvm::enumerate(op.getSources())) {
      uint64_t identity = bitsOf(op.getIdentity(n));
      warp.forEachHeld(result, [&](const Held &held) {
        part[n].push_back(from.position(warp.thread(held.lane), k) < extent
                              ? warp.registerOf(source, held.lane,
                                                axis ? held.i : k,
                                                axis ? k : held.j)
                              : identity);
      });
    }
    total = k ? combineStates(op, total, part) : part;
  }
  size_t each = total[0].size() / hw::kWarpSize;
  int64_t folded =
      maskOf(from.lanes) & ~maskOf(layoutOf(result).along(axis).lanes);
  for (size_t bit = hw::kWarpSize / 2; bit; bit /= 2) {
    if (!(bit & folded))
      continue;
    States traded = total;
    for (auto [to, own] : llvm::zip(traded, total))
      for (size_t n = 0; n < own.size(); ++n)
        to[n] = own[((n / each) ^ bit) * each + n % each];
    total = combineStates(op, total, traded);
  }
  for (auto [value, words] : llvm::zip(op.getResults(), total))
    warp.define(value, [&](const Held &held) {
      return held.index < words.size() ? words[held.index] : 0;
    });
}

ThreadBlock::Progress ThreadBlock::runRegisterOp(Warp &warp, Operation *op) {
  auto give = [&](uint64_t word) {
    if (isTile(op->getResult(0)))
      warp.define(op->getResult(0), [&](const Held &) { return word; });
    else
      warp.values[op->getResult(0)] = {word};
  };
  auto source = [&](const Held &held, int64_t i, int64_t j) {
    return warp.registerOf(op->getOperand(0), held.lane, i, j);
  };
  Progress progress = Done;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](BlockIdOp) { give(number); })
      .Case([&](NumBlocksOp) { give(grid.launch.blocks); })
      // All bits set is NaN or -1, so a result that depends on it is wrong.
      .Case([&](UndefOp) { give(UINT64_MAX); })
      .Case<SplatOp, ItemOp>([&](auto) { give(warp[op->getOperand(0)][0]); })
      .Case([&](arith::ConstantOp constant) {
        if (isa<IntegerAttr, FloatAttr>(constant.getValue()))
          give(bitsOf(constant.getValue()));
        else
          progress = Unknown;
      })
      .Case([&](IotaOp iota) {
        exec::Element element(iota.getType().getElementType());
        warp.define(iota, [&](const Held &held) {
          int64_t position = iota.getAxis() ? held.col : held.row;
          uint64_t word = 0;
          element.store(reinterpret_cast<std::byte *>(&word),
                        element.fit({position, static_cast<double>(position)}));
          return word;
        });
      })
      .Case([&](TransposeOp transpose) {
        warp.define(transpose, [&](const Held &held) {
          return source(held, held.j, held.i);
        });
      })
      .Case([&](BroadcastOp broadcast) {
        ArrayRef<int64_t> shape = broadcast.getSource().getType().getShape();
        warp.define(broadcast, [&](const Held &held) {
          return source(held, shape[0] == 1 ? 0 : held.i,
                        shape[1] == 1 ? 0 : held.j);
        });
      })
      // By now it only adds registers or drops them.
      .Case([&](ExtractOp resize) {
        warp.define(resize, [&](const Held &held) {
          return source(held, held.i, held.j);
        });
      })
      .Case([&](MaskOp mask) {
        int64_t rows = warp.integer(mask.getRows()),
                cols = warp.integer(mask.getCols());
        const Words &kept = warp[mask.getSource()],
                    &other = warp[mask.getOther()];
        warp.define(mask, [&](const Held &held) {
          bool isInside = held.exists && held.row < rows && held.col < cols;
          return (isInside ? kept : other)[held.index];
        });
      })
      .Case([&](AssertOp claim) {
        const Words &truths = warp[claim.getCondition()];
        warp.forEachHeld(claim.getCondition(), [&](const Held &held) {
          if (held.exists && !truths[held.index])
            fail(op, "failed: " + claim.getMessage());
        });
      })
      .Case([&](ReduceOp each) { reduce(warp, each); })
      .Default([&](Operation *) {
        if (isElementwise(op))
          runElementwise(warp, op);
        else
          progress = runOrderingOp(warp, op);
      });
  return progress;
}

} // namespace tilewright::races
