//===- Synchronisation.cpp - Flags, fences and other ranks ----------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

Expr pipeName(Pipe pipe) { return stringifyEnum(pipe).str(); }

Call barrier(Pipe pipe) { return {"pipe_barrier", {pipeName(pipe)}}; }

Call invalidate(const Expr &address, StringRef extent) {
  return {"dcci",
          {castTo("__gm__ void*", address), ("cache_line_t::" + extent).str()}};
}

Call invalidateAll() { return invalidate(integer(0), "ENTIRE_DATA_CACHE"); }

/// The kind of core that alone has `pipe`, if one does.
std::optional<KernelKind> coreOf(Pipe pipe) {
  if (pipe == Pipe::M || pipe == Pipe::MTE1 || pipe == Pipe::FIX)
    return KernelKind::Cube;
  return pipe == Pipe::V ? std::optional(KernelKind::Vector) : std::nullopt;
}

} // namespace

bool Lowering::lowerSynchronisation(Operation *op) {
  auto onCoreOf = [&](Pipe first, Pipe second, const Call &sync) {
    std::optional<KernelKind> owner = coreOf(coreOf(first) ? first : second);
    onCore(mixesCores ? owner : std::nullopt, [&] { call(sync); });
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](FlagOpInterface flag) {
        auto value = dyn_cast<Value>(flag.getEvent());
        Expr id =
            value ? expr(value) : constant(cast<Attribute>(flag.getEvent()));
        bool isNamed = id.constant >= 0 && id.constant < hw::kEventIds;
        Pipe from = flag.getSrcPipe(), to = flag.getDstPipe();
        onCoreOf(from, to,
                 {flag.sets() ? "set_flag" : "wait_flag",
                  {pipeName(from), pipeName(to),
                   isNamed ? "EVENT_ID" + id.text : castTo("event_t", id)}});
      })
      .Case([&](FenceOp fence) {
        constexpr std::array scopes = {"DSB_UB", "DSB_DDR", "DSB_ALL"};
        call(barrier(fence.getPipe()));
        call({"dsb", {scopes[static_cast<size_t>(fence.getScope())]}});
      })
      .Case([&](BarrierOpInterface drain) {
        // a5 orders its vector ops itself, and has no such barrier.
        Pipe pipe = drain.getPipe();
        if (pipe != Pipe::V || file.arch != hw::Arch::A5)
          onCoreOf(pipe, pipe, barrier(pipe));
      })
      .Case([&](CacheInvalidOp cache) {
        Value address = cache.getAddress();
        if (!address)
          return call(invalidateAll());
        call(invalidate(isa<PtrType>(address.getType()) ? expr(address)
                                                        : views[address].data,
                        "SINGLE_CACHE_LINE"));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

/// Scalar stores stay in the core's data cache until it is written back.
void Lowering::flushScalarStores(Operation *terminator) {
  if (!storesScalars)
    return;
  auto last = dyn_cast_or_null<BarrierOpInterface>(terminator->getPrevNode());
  if (!last || last.getPipe() != Pipe::All)
    call(barrier(Pipe::All));
  call(invalidateAll());
  call({"dsb", {"DSB_DDR"}});
}

bool Lowering::lowerCommunication(Operation *op) {
  using Result = std::optional<Call>;
  Result lowered =
      llvm::TypeSwitch<Operation *, Result>(op)
          .Case([&](TPutOp put) {
            Call call = {"TPUT",
                         {globalTensor(put.getDst(), put.getPing()),
                          globalTensor(put.getSrc(), put.getPing())}};
            call.arguments.append(exprs(op->getOperands().drop_front(2)));
            if (put.getAtomicType() == AtomicType::Add)
              call.templateArguments = {enumerator(AtomicType::Add)};
            return call;
          })
          .Case([&](TNotifyOp notify) {
            return Call{"TNOTIFY",
                        {globalTensor(notify.getSignal()),
                         expr(notify.getValue()),
                         enumerator("pto::comm::NotifyOp", notify.getNotifyOp(),
                                    {"AtomicAdd", "Set"})}};
          })
          .Case([&](TWaitOp wait) {
            return Call{"TWAIT",
                        {globalTensor(wait.getSignal()), expr(wait.getValue()),
                         "pto::comm::WaitCmp::" +
                             stringifyEnum(wait.getCmp()).upper()}};
          })
          .Default(std::nullopt);
  if (!lowered)
    return false;
  lowered->callee.insert(0, "pto::comm::");
  call(*lowered);
  return true;
}

} // namespace tilewright::ascend
