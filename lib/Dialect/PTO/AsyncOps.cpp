//===- AsyncOps.cpp - Transfers by the DMA engine -------------------------===//

#include "tilewright/Dialect/PTO/AsyncOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

namespace tilewright::pto {
namespace {

using enum Pipe;

/// The context's tile, if this function made the context.
void clobberContextScratch(Value context, AccessList &list) {
  if (auto make = context.getDefiningOp<MakePrefetchContextOp>();
      make && make.getTmp())
    list.scratch(make.getTmpMutable()[0]);
}

/// The session's tile, if this function opened the session.
void clobberSessionScratch(Value session, AccessList &list) {
  if (auto build = session.getDefiningOp<BuildAsyncSessionOp>())
    list.scratch(build.getScratchMutable());
  else if (auto get = session.getDefiningOp<GetPrefetchSessionOp>())
    clobberContextScratch(get.getState(), list);
}

int eventOf(Value session) {
  auto build = session ? session.getDefiningOp<BuildAsyncSessionOp>() : nullptr;
  return static_cast<int>(build ? build.getSyncId().value_or(0) : 0);
}

Routine sessionRoutine(Value session) {
  return {S, S, {{MTE3, MTE2, eventOf(session)}, {V, MTE3}}};
}

/// a5 has no engine for this. It loads and stores through the session's tile.
Routine putRoutine(Value session) {
  if (isA3(session.getParentBlock()->getParentOp()))
    return sessionRoutine(session);
  int id = eventOf(session);
  return {MTE2, MTE3, {{MTE2, MTE3, id}, {MTE3, MTE2, id}}};
}

LogicalResult verifySessionForTarget(BuildAsyncSessionOp op) {
  return Rules(op).expect(op.getQueueNum() != 0U && op.getBlockBytes() != 0U,
                          "expects queue_num and block_bytes to be positive, "
                          "since the engine copies nothing otherwise");
}

void guardRun(Value view, SmallVectorImpl<Guard> &guards) {
  require(guards, isDense(view),
          "adjacent elements, since the engine ignores strides");
}

LogicalResult verifySession(BuildAsyncSessionOp op) {
  auto id = static_cast<int32_t>(op.getSyncId().value_or(0));
  return Rules(op)
      .space(op.getScratch(), "the scratch tile", AddressSpace::Vec)
      .expect(id >= 0 && id < hw::kEventIds, "expects a sync_id from 0 to ",
              hw::kEventIds - 1, ", but has ", id);
}

/// The engine copies one run of bytes, whose length is known when it is
/// compiled.
LogicalResult verifyAsyncCopy(Operation *op, Value src, Value dst) {
  bool isFlat = llvm::all_of(viewShape(src).drop_back(),
                             [](int64_t extent) { return extent == 1; });
  return Rules(op)
      .extents(src, "the source", false)
      .expect(isFlat, "expects a view of one row, but has ", src.getType())
      .expect(viewShape(src) == viewShape(dst) &&
                  elementOf(src) == elementOf(dst),
              "expects equal windows, but has ", src.getType(), " and ",
              dst.getType());
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/AsyncOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerAsyncOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/AsyncOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
