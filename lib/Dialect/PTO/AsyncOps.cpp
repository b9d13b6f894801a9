//===- AsyncOps.cpp - Transfers by the DMA engine -------------------------===//

#include "tilewright/Dialect/PTO/AsyncOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

/// The session's tile, if this function opened it with one.
void clobberSessionScratch(Value session, AccessList &list) {
  if (auto build = session.getDefiningOp<BuildAsyncSessionOp>())
    list.scratch(build.getScratchMutable());
}

Routine sessionRoutine(Value session) {
  using enum Pipe;
  auto build = session ? session.getDefiningOp<BuildAsyncSessionOp>() : nullptr;
  auto id = static_cast<int>(build ? build.getSyncId().value_or(0) : 0);
  return {S, S, {{MTE3, MTE2, id}, {V, MTE3}}};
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
