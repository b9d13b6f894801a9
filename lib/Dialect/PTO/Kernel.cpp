//===- Kernel.cpp - What a launch runs ------------------------------------===//

#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Names.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::pto {
namespace {

using func::FuncOp;

bool usesFifo(FuncOp function) {
  return contains(function, llvm::IsaPred<FifoInitOpInterface>);
}

/// Whether the function may signal the other kind of core, or wait for it.
bool usesSignals(FuncOp function) {
  return contains(function, [](Operation *op) {
    auto all = dyn_cast<SyncAllOp>(op);
    return isa<SyncSetOp, SyncWaitOp, SetIntraBlockOp, WaitIntraBlockOp>(op) ||
           (all && all.getCoreType() == SyncCores::Both);
  });
}

/// If the entries are just a cube function and a vector function that meet
/// through signals, drops the second from them and returns it.
FuncOp takeSignallingPeer(SmallVectorImpl<FuncOp> &entries) {
  if (entries.size() != 2 || llvm::any_of(entries, usesFifo) ||
      !llvm::all_of(entries, usesSignals))
    return {};
  auto *vector = llvm::find_if(entries, [](FuncOp function) {
    return getKernelKind(function) == KernelKind::Vector;
  });
  if (vector == entries.end() ||
      getKernelKind(entries[vector == entries.begin()]) != KernelKind::Cube)
    return {};
  FuncOp peer = *vector;
  entries.erase(vector);
  return peer;
}

bool imports(FuncOp function, FuncOp peer) {
  return contains(function, [&](Operation *op) {
    auto import = dyn_cast<ImportReservedBufferOp>(op);
    return import && import.getPeerFunc() == peer.getName();
  });
}

/// On a5, a FIFO reaches one vector core unless the kernel divides its work.
int countVectorCores(FuncOp vector) {
  bool divides =
      llvm::any_of(
          vector.getArguments(),
          [](Value a) { return getIdentity(a) == Identity::SubBlock; }) ||
      contains(vector, [](Operation *op) {
        auto transfer = dyn_cast<FifoOpInterface>(op);
        return isa<GetSubBlockIdxOp>(op) || (transfer && transfer.getSplit());
      });
  return divides || !usesFifo(vector) || getTarget(vector).arch != hw::Arch::A5
             ? hw::kVectorCoresPerCube
             : 1;
}

std::string commonName(StringRef cube, StringRef vector) {
  StringRef shared =
      cube.take_front(std::ranges::mismatch(cube, vector).in1 - cube.begin());
  if (shared != cube && shared != vector)
    shared = shared.substr(0, shared.contains('_') ? shared.rfind('_') : 0);
  return (shared.empty() ? cube : shared).str();
}

LogicalResult collectParameters(Kernel &kernel, FuncOp function) {
  size_t position = 0;
  for (BlockArgument argument : function.getArguments()) {
    if (getIdentity(argument))
      continue;
    Type type = argument.getType();
    auto pointer = dyn_cast<PtrType>(type);
    if (pointer ? pointer.getSpace() != AddressSpace::GM ||
                      !elementBytes(pointer.getElementType())
                : !type.isIndex() && !type.isInteger(1) && !elementBytes(type))
      return emitError(argument.getLoc(),
                       "a launch passes scalars and pointers "
                       "to global memory, not ")
             << type;
    if (position == kernel.parameters.size())
      kernel.parameters.push_back(argument);
    if (Type other = kernel.parameters[position++].getType(); other != type)
      return emitError(argument.getLoc(), "this parameter is ")
             << type << " here, but " << other << " in the cube function";
  }
  return success();
}

} // namespace

bool contains(Operation *function, function_ref<bool(Operation *)> predicate) {
  return function
      ->walk([&](Operation *op) { return WalkResult(failure(predicate(op))); })
      .wasInterrupted();
}

std::optional<Identity> getIdentity(Value value) {
  using Result = std::optional<Identity>;
  if (Operation *op = value.getDefiningOp())
    return llvm::TypeSwitch<Operation *, Result>(op)
        .Case([](GetBlockIdxOp) { return Identity::Block; })
        .Case([](GetBlockNumOp) { return Identity::Blocks; })
        .Case([](GetSubBlockIdxOp) { return Identity::SubBlock; })
        .Case([](GetSubBlockNumOp) { return Identity::SubBlocks; })
        .Default(std::nullopt);
  StringRef name = sourceName(value);
  if (!name.consume_front("__pypto_spmd_") || !value.getType().isIntOrIndex())
    return std::nullopt;
  return llvm::StringSwitch<Result>(name)
      .StartsWith("block_idx", Identity::Block)
      .StartsWith("block_num", Identity::Blocks)
      .StartsWith("subblock_idx", Identity::SubBlock)
      .StartsWith("subblock_num", Identity::SubBlocks)
      .Default(std::nullopt);
}

FailureOr<SmallVector<Kernel, 1>> findKernels(ModuleOp module) {
  DenseSet<StringRef> called;
  module.walk([&](func::CallOp call) { called.insert(call.getCallee()); });
  SmallVector<FuncOp> entries, cubes, vectors;
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic() && !function.isExternal() &&
        !called.contains(function.getName()) &&
        !function->hasAttr(kInlinedAttrName)) {
      bool cube = getKernelKind(function) == KernelKind::Cube;
      if (usesFifo(function))
        (cube ? cubes : vectors).push_back(function);
      if (!usesFifo(function) || cube)
        entries.push_back(function);
    }

  FuncOp signalling = takeSignallingPeer(entries);
  if (signalling)
    vectors.push_back(signalling);

  SmallVector<Kernel, 1> kernels;
  for (FuncOp function : entries) {
    Kernel &kernel = kernels.emplace_back(
        Kernel{function.getName().str(), {{function}}, {}});
    if (signalling || usesFifo(function)) {
      FuncOp *peer = llvm::find_if(vectors, [&](FuncOp vector) {
        return vector == signalling || cubes.size() == 1 ||
               imports(function, vector) || imports(vector, function);
      });
      if (peer == vectors.end())
        return function.emitError("no vector function is at the other end of "
                                  "this function's FIFO");
      kernel.name = commonName(function.getName(), peer->getName());
      for (int i = 0, count = countVectorCores(*peer); i < count; ++i)
        kernel.cores.push_back({*peer, i, count});
      vectors.erase(peer);
    }
    for (const KernelCore &core : kernel.cores)
      if (failed(collectParameters(kernel, core.function)))
        return failure();
  }
  if (!vectors.empty())
    return vectors[0].emitError("no cube function is at the other end of this "
                                "function's FIFO");
  return kernels;
}

FailureOr<Kernel> findKernel(ModuleOp module) {
  FailureOr<SmallVector<Kernel, 1>> kernels = findKernels(module);
  if (failed(kernels))
    return failure();
  if (kernels->size() != 1)
    return emitError(module.getLoc(), "expected one kernel, or one cube and "
                                      "vector pair, but found ")
           << kernels->size();
  return std::move(kernels->front());
}

} // namespace tilewright::pto
