//===- Dependences.h - The order that a block's ops must keep -------------===//
//
// Two ops keep their order if one uses the other's result, or if both use a
// storage, or global memory, and one of them writes it. All of global memory
// counts as one, since pointers may overlap. No op with an effect passes a
// flag, a barrier, a FIFO's op, a call or a print.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_DEPENDENCES_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_DEPENDENCES_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// One op of a block, with all that is inside it.
struct OrderNode {
  Operation *op;
  Interval steps = {};
  /// The owners of the bytes that it touches, as the trace numbers them.
  SmallVector<unsigned, 3> owners = {};
  /// The nodes that must come before it, and after it.
  SmallVector<unsigned, 4> before = {}, after = {};
  bool isFence = false;
};

/// The block's ops in order, less its terminator.
std::vector<OrderNode> findDependences(const MemoryTrace &trace, Block &block);

/// Puts a block's ops in the order given. Returns whether any moved.
bool applyOrder(ArrayRef<OrderNode> nodes, ArrayRef<unsigned> order);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_DEPENDENCES_H
