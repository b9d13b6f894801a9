//===- CorePairs.cpp - What passes between cube and vector cores ----------===//

#include "tilewright/Sync/CorePairs.h"
#include "Claims.h"
#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

namespace tilewright::sync {
namespace {

using namespace pto;

/// The parameters that one kind of core may touch, and those that it may write.
struct ParameterUses {
  ByteSet touched, written;

  ParameterUses(FunctionOpInterface function, KernelKind core) {
    function.walk([&](Operation *op) {
      if (auto call = dyn_cast<CallOpInterface>(op)) {
        if (getKernelKind(call.resolveCallable()) == core)
          for (Value operand : call.getArgOperands())
            add(operand, true);
      } else if (auto effectful = dyn_cast<MemoryEffectOpInterface>(op)) {
        SmallVector<MemoryEffects::EffectInstance, 2> effects;
        effectful.getEffects(effects);
        for (const MemoryEffects::EffectInstance &effect : effects)
          if (effect.getValue() &&
              (getKernelKind(op) ? getKernelKind(op) : coreOf(op)) == core)
            add(effect.getValue(),
                isa<MemoryEffects::Write>(effect.getEffect()));
      }
    });
  }

  void add(Value operand, bool writes) {
    if (!isGlobalMemory(operand.getType()))
      return;
    ByteSet parameters = parametersOf(operand);
    touched = touched | parameters;
    if (writes)
      written = written | parameters;
  }
};

} // namespace

Handover handoverOf(Operation *op) {
  constexpr Channel kSignal = {Channel::Signal}, kBarrier = {Channel::Barrier};
  if (auto fifo = dyn_cast<FifoOpInterface>(op)) {
    Channel full = {Channel::Full, fifo.getId(), fifo.isCubeToVector()};
    Channel free = {Channel::Free, fifo.getId(), fifo.isCubeToVector()};
    switch (fifo.getAction()) {
    case FifoAction::Alloc:
      return {.receives = free};
    case FifoAction::Push:
      // A slot in global memory was waited for when it was allocated.
      if (!isa<TileBufType>(fifo.getEntry().getType()))
        return {.sends = full};
      return {free, full};
    case FifoAction::Pop:
      return {.receives = full};
    case FifoAction::Free:
      return {.sends = free};
    }
  }
  if (auto all = dyn_cast<SyncAllOp>(op);
      all && all.getCoreType() == SyncCores::Both)
    return {kBarrier, kBarrier};
  if (isa<SyncSetOp, SetCrossBlockOp, SetIntraBlockOp, TNotifyOp>(op))
    return {.sends = kSignal};
  if (isa<SyncWaitOp, WaitCrossBlockOp, WaitIntraBlockOp, TWaitOp, TTestOp>(op))
    return {.receives = kSignal};
  return {};
}

SmallVector<CorePair, 1> findCorePairs(ModuleOp module) {
  SmallVector<CorePair, 1> pairs;
  auto add = [&](FunctionOpInterface cube, FunctionOpInterface vector) {
    ParameterUses a(cube, KernelKind::Cube), b(vector, KernelKind::Vector);
    ByteSet shared = (a.written & b.touched) | (b.written & a.touched);
    if (!shared.empty())
      pairs.push_back({cube, vector, shared});
  };
  std::array<bool, 2> hasKind = {};
  for (auto function : module.getOps<FunctionOpInterface>())
    if (std::optional<KernelKind> kind = getKernelKind(function))
      hasKind[kind == KernelKind::Cube] = true;
    else if (!function.isExternal())
      add(function, function);
  if (!hasKind[0] || !hasKind[1])
    return pairs;

  // Functions that cannot be launched as they are can still be compiled.
  ScopedDiagnosticHandler quiet(module.getContext(),
                                [](Diagnostic &) { return success(); });
  FailureOr<SmallVector<Kernel, 1>> kernels = findKernels(module);
  if (succeeded(kernels))
    for (const Kernel &kernel : *kernels)
      if (kernel.cores.size() > 1)
        add(kernel.cores[0].function, kernel.cores[1].function);
  return pairs;
}

} // namespace tilewright::sync
