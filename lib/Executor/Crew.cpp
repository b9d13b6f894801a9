//===- Crew.cpp - The cores that run one block ----------------------------===//

#include "Crew.h"
#include "Signals.h"
#include "tilewright/Dialect/PTO/Cores.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright::exec {
namespace {

using namespace pto;
using enum KernelKind;

/// What a function and its callees hold.
struct Survey {
  explicit Survey(func::FuncOp function) {
    llvm::SmallSetVector<Operation *, 2> functions;
    functions.insert(function);
    for (size_t i = 0; i < functions.size(); ++i)
      functions[i]->walk([&](Operation *op) {
        if (auto call = dyn_cast<func::CallOp>(op))
          functions.insert(call.resolveCallable());
        note(op);
      });
    for (Value argument : function.getArguments())
      knowsSubBlock |= getIdentity(argument) == Identity::SubBlock;
  }

  void note(Operation *op) {
    if (std::optional<KernelKind> kind = runnerOf(op))
      (kind == Cube ? cube : vector) = true;
    sections |= isa<SectionOpInterface>(op);
    auto fifo = dyn_cast<FifoOpInterface>(op);
    knowsSubBlock |= (fifo && fifo.getSplit()) ||
                     (op->getNumResults() == 1 &&
                      getIdentity(op->getResult(0)) == Identity::SubBlock);
    if (auto all = dyn_cast<SyncAllOp>(op)) {
      spansBlocks = true;
      kindsMeet |= all.getCoreType() == SyncCores::Both;
      cubeBarrier |= all.getCoreType() == SyncCores::Cube;
    } else if (std::optional<Signal> signal = describeSignal(op)) {
      spansBlocks |= signal->scope == Signal::AllBlocks;
      signals = true;
      kindsMeet |= signal->sets && signal->scope != Signal::AllBlocks;
    }
  }

  bool cube = false, vector = false, sections = false, signals = false;
  bool cubeBarrier = false, kindsMeet = false;
  bool spansBlocks = false, knowsSubBlock = false;
};

} // namespace

std::optional<KernelKind> runnerOf(Operation *op) {
  if (std::optional<KernelKind> stated = getKernelKind(op))
    return stated;
  auto call = dyn_cast<func::CallOp>(op);
  return call ? getKernelKind(call.resolveCallable()) : coreOf(op);
}

Crew::Crew(const Kernel &kernel) {
  for (auto [index, core] : llvm::enumerate(kernel.cores)) {
    Survey found(core.function);
    spansBlocks |= found.spansBlocks;
    std::optional<KernelKind> kind = getKernelKind(core.function);
    if (kernel.cores.size() > 1)
      kind = index == 0 ? Cube : Vector;
    bool waits = found.signals || found.spansBlocks;
    bool isMixed = found.cube == found.vector ? found.cube || found.kindsMeet
                                              : found.sections && waits;
    if (kind || !isMixed) {
      bool isCube = found.cube || (!found.vector && found.cubeBarrier);
      members.push_back({core, {kind.value_or(isCube ? Cube : Vector)}});
    } else if (waits) {
      members.push_back({core, {Cube}, true});
      for (int i = 0; i < hw::kVectorCoresPerCube; ++i)
        members.push_back(
            {{core.function, i, hw::kVectorCoresPerCube}, {Vector}, true});
    } else {
      members.push_back({core, {Cube, Vector}, true});
    }
    if (members.back().kinds.back() == Vector)
      areTwins = !found.knowsSubBlock;
  }
  for (const Member &member : members) {
    hasCube |= member.kinds.front() == Cube;
    vectorCores += member.kinds.back() == Vector;
  }
}

} // namespace tilewright::exec
