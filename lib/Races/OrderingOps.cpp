//===- OrderingOps.cpp - The steps of scans and sorts ---------------------===//
//
// Each finds its operands by their positions, among those that the warp holds.
// A position that only other warps hold gives all ones, and so a wrong result.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/OrderingOps.h"
#include "ThreadBlock.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::races {
namespace {

using namespace tile;

int64_t along(const Held &held, unsigned axis) {
  return axis ? held.col : held.row;
}

/// Where in a warp's `Words` each position of a tile is.
class Positions {
public:
  Positions(const Warp &warp, Value tile, unsigned axis) : axis(axis) {
    warp.forEachHeld(tile, [&](const Held &held) {
      indices[{held.row, held.col}] = held.index;
    });
  }

  /// The element that is in line with `held`, at `position` along the axis.
  uint64_t read(const Words &words, const Held &held, int64_t position) const {
    auto found = indices.find(axis ? std::pair(held.row, position)
                                   : std::pair(position, held.col));
    return found == indices.end() ? UINT64_MAX : words[found->second];
  }

private:
  unsigned axis;
  DenseMap<std::pair<int64_t, int64_t>, size_t> indices;
};

void compareExchange(Warp &warp, CompareExchangeOp op) {
  Positions positions(warp, op.getSource(), 1);
  Words words = warp[op.getSource()];
  auto bits = static_cast<unsigned>(elementBits(op));
  warp.define(op, [&](const Held &held) {
    int64_t own = llvm::SignExtend64(words[held.index], bits);
    int64_t other = llvm::SignExtend64(
        positions.read(words, held, held.col ^ op.getDistance()), bits);
    bool wantsLeast =
        !(held.col & op.getDistance()) == !(held.col & op.getReversed());
    return wantsLeast ? std::min(own, other) : std::max(own, other);
  });
}

void spanEnds(Warp &warp, SpanEndsOp op) {
  unsigned axis = op.getAxis();
  Positions positions(warp, op.getSource(), axis);
  Words words = warp[op.getSource()];
  int64_t span = layoutOf(op.getSource()).along(axis).contiguous();
  warp.define(op, [&](const Held &held) {
    return positions.read(words, held, (along(held, axis) + 1) * span - 1);
  });
}

void spanStarts(Warp &warp, SpanStartsOp op) {
  unsigned axis = op.getAxis();
  Positions positions(warp, op.getSource(), axis);
  Words words = warp[op.getSource()];
  uint64_t first = warp[op.getFirst()][0];
  int64_t span = layoutOf(op).along(axis).contiguous();
  warp.define(op, [&](const Held &held) {
    int64_t own = along(held, axis) / span;
    return own ? positions.read(words, held, own - 1) : first;
  });
}

} // namespace

/// After the step with a gap of d, each position has the fold of the 2d that
/// end at it.
void ThreadBlock::scan(Warp &warp, ScanOp op) {
  unsigned axis = op.getAxis();
  Value first = op.getSources()[0];
  Spread spread = layoutOf(first).along(axis);
  int64_t span = spread.warps.bits ? spread.contiguous()
                                   : spread.count * spread.lanes.size();
  Positions positions(warp, first, axis);
  States state = llvm::map_to_vector<1>(
      op.getSources(), [&](Value source) { return warp[source]; });
  for (int64_t gap = 1; gap < span; gap *= 2) {
    auto forEachLater = [&](function_ref<void(size_t, const Held &)> visit) {
      for (size_t n = 0; n < state.size(); ++n)
        warp.forEachHeld(first, [&](const Held &held) {
          if (along(held, axis) % span >= gap)
            visit(n, held);
        });
    };
    States earlier = state;
    forEachLater([&](size_t n, const Held &held) {
      earlier[n][held.index] =
          positions.read(state[n], held, along(held, axis) - gap);
    });
    States both = combineStates(op, earlier, state);
    forEachLater([&](size_t n, const Held &held) {
      state[n][held.index] = both[n][held.index];
    });
  }
  for (auto [result, words] : llvm::zip(op.getResults(), state))
    warp.define(result, [&](const Held &held) { return words[held.index]; });
}

ThreadBlock::Progress ThreadBlock::runOrderingOp(Warp &warp, Operation *op) {
  Progress progress = Done;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ScanOp each) { scan(warp, each); })
      .Case([&](SpanEndsOp each) { spanEnds(warp, each); })
      .Case([&](SpanStartsOp each) { spanStarts(warp, each); })
      .Case([&](CompareExchangeOp each) { compareExchange(warp, each); })
      .Default([&](Operation *) { progress = Unknown; });
  return progress;
}

} // namespace tilewright::races
