//===- Synchronisation.cpp - Flags, barriers and fences -------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// Who takes part in a signal through the chip's scheduler, FFTS.
constexpr int64_t kAllBlocks = 0, kOwnBlock = 2;
/// The words that a soft `syncall` counts in.
constexpr int64_t kSoftSyncWords = 16;

Expr pipeName(Pipe pipe) { return stringifyEnum(pipe).str(); }

Call barrier(Pipe pipe) { return {"pipe_barrier", {pipeName(pipe)}}; }

Call invalidate(const Expr &address, StringRef extent) {
  return {"dcci",
          {castTo("__gm__ void*", address), ("cache_line_t::" + extent).str()}};
}

Call invalidateAll() { return invalidate(integer(0), "ENTIRE_DATA_CACHE"); }

Expr number(Lowering &to, OpFoldResult given) {
  auto value = dyn_cast<Value>(given);
  return value ? to.expr(value) : integer(*constantOf(given));
}

template <typename Op>
Call signal(Lowering &to, Op op, int64_t mode) {
  return {"ffts_cross_core_sync",
          {pipeName(op.getPipe()),
           callOf("getFFTSMsg", {integer(mode), number(to, op.getNumber())})}};
}

template <typename Op>
Call onPipe(Lowering &to, Op op, StringRef callee) {
  return {callee.str(), {pipeName(op.getPipe()), number(to, op.getNumber())}};
}

/// On a3 the whole core waits.
template <typename Op>
Call awaitSignal(Lowering &to, Op op) {
  return to.isA5() ? onPipe(to, op, "wait_flag_dev")
                   : Call{"wait_flag_dev", {number(to, op.getNumber())}};
}

Call syncAll(Lowering &to, SyncAllOp op) {
  Expr cores = enumerator("SyncCoreType", op.getCoreType(),
                          {"AIVOnly", "AICOnly", "Mix"});
  if (op.getMode() == SyncAllMode::Hard)
    return {"SYNCALL", {}, {cores}};
  Value workspace = op.getWorkspace();
  Call call = {"SYNCALL", {}, {"SyncAllMode::Soft", cores}};
  View words = to.globalView(workspace);
  if (auto pointer = dyn_cast<PtrType>(workspace.getType()))
    words = {to.expr(workspace),
             pointer.getElementType(),
             {integer(kSoftSyncWords)},
             {integer(1)},
             {}};
  call.arguments.push_back(to.globalTensor(asSignedWords(std::move(words)),
                                           to.nameFor(workspace, "view")));
  if (op.getUsedCores())
    call.arguments.push_back(to.expr(op.getUsedCores()));
  // The library would count one vector core for each block.
  else if (op.getCoreType() == SyncCores::Vector &&
           !FifoLinks(op).usesOneVectorCore(
               op->getParentOfType<func::FuncOp>()))
    call.arguments.push_back(
        castTo("int32_t", Expr("get_block_num()") * Expr("get_subblockdim()")));
  return call;
}

} // namespace

bool lowerSynchronisation(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](FlagOpInterface flag) {
        Expr id = number(to, flag.getEvent());
        bool isNamed = id.constant >= 0 && id.constant < hw::kEventIds;
        to.call({flag.sets() ? "set_flag" : "wait_flag",
                 {pipeName(flag.getSrcPipe()), pipeName(flag.getDstPipe()),
                  isNamed ? "EVENT_ID" + id.text : castTo("event_t", id)}});
      })
      .Case([&](FenceOp fence) {
        constexpr std::array scopes = {"DSB_UB", "DSB_DDR", "DSB_ALL"};
        to.call(barrier(fence.getPipe()));
        to.call({"dsb", {scopes[static_cast<size_t>(fence.getScope())]}});
      })
      .Case([&](SyncAllOp all) { to.call(syncAll(to, all)); })
      .Case([&](BarrierOpInterface drain) {
        // a5 orders its vector ops itself, and has no such barrier.
        if (drain.getPipe() != Pipe::V || !to.isA5())
          to.call(barrier(drain.getPipe()));
      })
      .Case([&](CacheInvalidOp cache) {
        Value address = cache.getAddress();
        to.call(address ? invalidate(to.pointerOf(address), "SINGLE_CACHE_LINE")
                        : invalidateAll());
      })
      // Neither tiles nor views carry the library's events.
      .Case([&](TSyncOp) { to.call({"TSYNC", {}}); })
      .Case([&](SyncSetOp set) {
        to.call(signal(to, set, set.getFftsMode().value_or(kOwnBlock)));
      })
      .Case([&](SetCrossBlockOp set) { to.call(signal(to, set, kAllBlocks)); })
      .Case<SyncWaitOp, WaitCrossBlockOp>(
          [&](auto wait) { to.call(awaitSignal(to, wait)); })
      .Case([&](SetIntraBlockOp set) {
        to.call(to.isA5() ? onPipe(to, set, "set_intra_block")
                          : signal(to, set, kOwnBlock));
      })
      .Case([&](WaitIntraBlockOp wait) {
        to.call(to.isA5() ? onPipe(to, wait, "wait_intra_block")
                          : awaitSignal(to, wait));
      })
      .Case<GetBufOp, GetBufDynOp, RlsBufOp, RlsBufDynOp>([&](auto lock) {
        Call call = onPipe(
            to, lock, isa<GetBufOp, GetBufDynOp>(op) ? "get_buf" : "rls_buf");
        call.arguments.push_back(
            lock.getModeAttr() ? number(to, lock.getModeAttr()) : integer(0));
        to.call(call);
      })
      .Case([&](SetFftsOp set) {
        to.call({"set_ffts_base_addr",
                 {castTo("uint64_t", to.expr(set.getAddress()))}});
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

void flushScalarStores(Lowering &to, Operation *terminator) {
  auto last = dyn_cast_or_null<BarrierOpInterface>(terminator->getPrevNode());
  if (!last || last.getPipe() != Pipe::All)
    to.call(barrier(Pipe::All));
  flushDataCache(to);
}

void flushDataCache(Lowering &to) {
  to.call(invalidateAll());
  to.call({"dsb", {"DSB_DDR"}});
}

View asSignedWords(View view) {
  if (view.elementType.isUnsignedInteger()) {
    view.elementType = Builder(view.elementType.getContext()).getI32Type();
    view.data = castTo(pointerName(view.elementType), view.data);
  }
  return view;
}

} // namespace tilewright::ascend
