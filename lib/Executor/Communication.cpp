//===- Communication.cpp - Transfers between ranks ------------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/AsyncOps.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {
namespace {

using namespace pto;

/// A view is staged whole, and a stride of zero lets it outgrow its buffer.
constexpr int64_t kMaxStagedElements = int64_t(1) << 28;

bool holds(WaitCondition condition, int64_t signal, int64_t value) {
  std::array results = {signal == value, signal != value, signal > value,
                        signal >= value, signal < value,  signal <= value};
  return results[static_cast<size_t>(condition)];
}

/// Rows `first` and on of a matrix.
Matrix from(const Matrix &all, int64_t first) {
  return {all.at(first, 0), all.geometry, all.element};
}

} // namespace

std::optional<Dense> Core::loadView(Value view) {
  GlobalRef window = env.get<GlobalRef>(view);
  if (llvm::any_of(window.shape, [](int64_t extent) { return extent <= 0; }))
    return Dense(0, 0, elementOf(view));
  if (!global(view, window.span(), false))
    return std::nullopt;
  int64_t count = 1;
  for (int64_t extent : window.shape)
    if (llvm::MulOverflow(count, extent, count) || count > kMaxStagedElements) {
      fail("has a view of more than " + Twine(kMaxStagedElements) +
           " elements, which the CPU executor lacks");
      return std::nullopt;
    }
  int64_t cols = window.shape.back(), rows = count / cols;
  Dense staged(rows, cols, elementOf(view));
  if (transfer(view, staged.matrix(), rows, cols, false, false) !=
      Progress::Done)
    return std::nullopt;
  return staged;
}

Progress Core::copyView(Value src, ValueRange targets, bool accumulates) {
  std::optional<Dense> staged = loadView(src);
  if (!staged)
    return Progress::Failed;
  Rect all = staged->geometry.whole();
  for (Value dst : targets)
    if (transfer(dst, staged->matrix(), all.rows, all.cols, true,
                 accumulates) != Progress::Done)
      return Progress::Failed;
  return Progress::Done;
}

Progress Core::runCollective(Operation *op, ValueRange group) {
  Value own = op->getOperand(0);
  ArrayRef<int64_t> shape = viewShape(group[0]), ownShape = viewShape(own);
  std::optional<Dense> first = loadView(group[0]);
  if (!first)
    return Progress::Failed;
  int64_t rows = first->geometry.rows.extent,
          cols = first->geometry.cols.extent;
  if (auto reduce = dyn_cast<TReduceOp>(op)) {
    using enum ScalarFunction;
    ScalarFunction function =
        std::array{Add, Max, Min}[static_cast<size_t>(reduce.getReduceOp())];
    Matrix total = first->matrix();
    for (Value member : group.drop_front()) {
      std::optional<Dense> part = loadView(member);
      if (!part)
        return Progress::Failed;
      if (!part->geometry.sameAs(total.geometry))
        return fail("has views of different sizes in its group");
      forEach(total.geometry.whole(), [&](int64_t i, int64_t j) {
        total.set(i, j,
                  total.element.apply(function, total.get(i, j),
                                      part->matrix().get(i, j)));
      });
    }
    return transfer(own, total, rows, cols, true, false);
  }

  auto isMatrix = [](ArrayRef<int64_t> extents) {
    return extents.size() < 3 ||
           llvm::all_of(
               extents.drop_back(2),
               [](int64_t extent) { return extent == 1; });
  };
  if (!isMatrix(shape) || !isMatrix(ownShape))
    return fail(
        "has views of more than two dimensions, which the CPU executor lacks");
  bool gathers = isa<CommGatherOp>(op);
  int64_t allRows = rows * std::ssize(group);
  Dense joined(allRows, cols, first->element);
  auto moveOwn = [&] {
    return transfer(own, joined.matrix(), allRows, cols, gathers, false);
  };
  if (!gathers && moveOwn() != Progress::Done)
    return Progress::Failed;
  for (int64_t rank = 0; rank < std::ssize(group); ++rank)
    if (transfer(group[rank], from(joined.matrix(), rank * rows), rows, cols,
                 !gathers, false) != Progress::Done)
      return Progress::Failed;
  return gathers ? moveOwn() : Progress::Done;
}

/// Every peer's memory is this rank's, and a transfer ends as soon as it
/// starts.
Progress Core::runCommunication(Operation *op) {
  auto test = [&](auto wait) -> std::optional<bool> {
    if (block.run.launch.singleRank)
      return true;
    std::optional<Dense> signal = loadView(wait.getSignal());
    if (!signal)
      return std::nullopt;
    bool all = true;
    forEach(signal->geometry.whole(), [&](int64_t i, int64_t j) {
      all &= holds(wait.getCmp(), signal->matrix().get(i, j).integer,
                   env.integer(wait.getValue()));
    });
    return all;
  };
  auto answer = [&](std::optional<bool> result) {
    env[op->getResult(0)] = Number{result.value_or(false)};
    return result ? Progress::Done : Progress::Failed;
  };
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](TPutOp put) {
        return copyView(put.getSrc(), put.getDst(),
                        put.getAtomicType() == AtomicType::Add);
      })
      .Case<TGetOp, TPutAsyncOp, TGetAsyncOp>([&](auto move) {
        return copyView(move.getSrc(), move.getDst(), false);
      })
      .Case([&](TBroadcastOp broadcast) {
        return copyView(broadcast.getSrc(), broadcast.getGroup(), false);
      })
      .Case<CommGatherOp, CommScatterOp, TReduceOp>([&](auto collective) {
        return runCollective(op, collective.getGroup());
      })
      .Case([&](TNotifyOp notify) {
        // A notification goes to the window's first element.
        Dense staged(1, 1, elementOf(notify.getSignal()));
        staged.matrix().set(0, 0, env.get<Number>(notify.getValue()));
        return transfer(notify.getSignal(), staged.matrix(), 1, 1, true,
                        notify.getNotifyOp() == NotifyKind::AtomicAdd);
      })
      .Case([&](TWaitOp wait) {
        std::optional<bool> ready = test(wait);
        if (!ready)
          return Progress::Failed;
        return *ready ? Progress::Done : Progress::Blocked;
      })
      .Case([&](TTestOp poll) { return answer(test(poll)); })
      .Case<WaitAsyncEventOp, TestAsyncEventOp>(
          [&](auto) { return answer(true); })
      .Case<BuildAsyncSessionOp, MakePrefetchContextOp, GetPrefetchSessionOp,
            TPrefetchAsyncOp>([](auto) { return Progress::Done; })
      .Default([&](Operation *) { return fail("cannot run on the CPU"); });
}

} // namespace tilewright::exec
