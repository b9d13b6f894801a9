//===- InPlace.cpp - Writes results over operands that are dead -----------===//
//
// Between the host's ops, each tensor is an allocation of the host's. So a
// convolution, an activation and another convolution would need two of them at
// once. But the activation can overwrite what it reads, as an update does. So
// can a gradient, if what was saved for it has been donated.
//
//===----------------------------------------------------------------------===//

#include "Segment.h"

namespace tilewright::graph {
namespace {

/// Smaller tensors make no peak, and their kernels may share grids instead.
constexpr int64_t kLeastBytes = 1 << 20;

/// The last segment that reads a tensor or a view of it. None if the memory may
/// be seen after that, other than by a caller that `mayKeep` it, or is written
/// in place.
std::optional<int64_t> findLastUse(const Graph &graph, Value tensor,
                                   bool mayKeep = false) {
  int64_t last = 0;
  llvm::SmallSetVector<Value, 4> views;
  views.insert(tensor);
  for (size_t i = 0; i < views.size(); ++i)
    for (Operation *reader : graph.readers(views[i])) {
      auto opaque = dyn_cast<OpaqueOp>(reader);
      if (isa<func::ReturnOp>(reader) && mayKeep)
        continue;
      if (isa<func::ReturnOp>(reader) || !overwrittenBy(reader).empty() ||
          (opaque && opaque.getOrdered()))
        return std::nullopt;
      if (opaque && opaque.getAliases())
        views.insert_range(opaque.getResults());
      last = std::max(last, segmentOf(reader));
    }
  return last;
}

bool isArgumentWith(Value tensor, StringRef attribute) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), attribute);
}

/// Whether the host has allocated a tensor for this graph alone.
bool isOwned(const Graph &graph, Value tensor) {
  Operation *maker = tensor.getDefiningOp();
  if (!maker || !overwrittenBy(maker).empty())
    return false;
  auto opaque = dyn_cast<OpaqueOp>(maker);
  return opaque ? !opaque.getAliases() && !opaque.getOrdered()
                : graph.isSeenByHost(tensor);
}

/// Only a float's type says all that the host knows of its elements.
bool areAlike(const Buffer &a, const Buffer &b) {
  return isa<FloatType>(a.element) && a.element == b.element &&
         a.begin == b.begin && a.end == b.end;
}

} // namespace

DenseMap<Value, Value> workInPlace(const Graph &graph, Segment &segment,
                                   int64_t number) {
  Nest &nest = segment.nest;
  DenseMap<Value, Value> overwritten;
  if (llvm::any_of(nest.levels(), [](unsigned level) { return level > 0; }))
    return overwritten;
  for (Store &store : nest.stores) {
    unsigned own = store.buffer;
    Value result = nest.buffers[own].tensor;
    auto isOwn = [&](const Store &each) { return each.buffer == own; };
    if (store.isUpdate || llvm::count_if(nest.stores, isOwn) > 1 ||
        graph.tensors().bytesOf(result) < kLeastBytes)
      continue;
    for (const Node &load : nest.nodes) {
      if (load.kind != Node::Load)
        continue;
      const Buffer &old = nest.buffers[load.buffer];
      Store update = store;
      update.buffer = load.buffer;
      update.isUpdate = true;
      // The workspace is packed, so it gains only from memory that is there
      // anyway.
      bool isFree =
          old.tensor &&
          (isArgumentWith(old.tensor, kDonatedAttrName) ||
           (graph.isSeenByHost(result) && isOwned(graph, old.tensor)));
      if (isFree && areAlike(old, nest.buffers[own]) &&
          findLastUse(graph, result,
                      isArgumentWith(old.tensor, kReturnableAttrName)) &&
          findLastUse(graph, old.tensor) == number && !nest.mayUpdate(old) &&
          isSafe(update, nest, segment.schedule)) {
        overwritten[result] = old.tensor;
        store = update;
        break;
      }
    }
  }
  return overwritten;
}

} // namespace tilewright::graph
