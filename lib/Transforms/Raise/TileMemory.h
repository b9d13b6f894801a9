//===- TileMemory.h - One core's on-chip bytes, as variables --------------===//
//
// Each distinct window that the function reads, meaning bytes with a layout and
// an element type, is one variable. A write updates the variables of just those
// windows whose reads it reaches. So given addresses need no lifting first, and
// most writes become a plain new value.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_TILEMEMORY_H
#define TILEWRIGHT_TRANSFORMS_RAISE_TILEMEMORY_H

#include "TileBuilder.h"
#include "Variables.h"
#include "tilewright/Analysis/DataFlow.h"

#include <map>

namespace tilewright::raising {

/// One window that a handle may stand for.
struct Binding {
  /// A storage of the trace, or one made for a popped tile.
  unsigned storage;
  Window window;
  /// An i1 that says whether the handle stands for this window; null if surely.
  Value condition = {};
  /// In an inexact window, where the handle starts.
  Value row = {}, col = {};
  /// The handle's rows are the window's columns.
  bool transposed = false;
};
using Bindings = SmallVector<Binding, 1>;

class TileMemory {
public:
  TileMemory(Operation *function, Variables &variables, OpBuilder &builder);

  /// The windows of a handle that the function allocates, without conditions.
  Bindings placesOf(Value handle) const;
  /// Makes memory for a tile that arrives through a FIFO.
  Binding receive(Value tile, const Geometry &geometry);
  /// The buffer that `op` defines starts a new life, if it is automatic.
  void allocate(Operation *op);

  Value read(const Bindings &places, RankedTensorType type, Location loc);
  /// Writes `area` of `tile`, which has the handle's shape.
  void write(OpOperand &handle, const Bindings &places, Value tile, Area area);

private:
  struct Slot {
    unsigned storage;
    Window window;
    RankedTensorType type;
    Variable variable;
    /// All the bytes that any read through it may want.
    ByteSet wanted = {};
  };

  unsigned slotOf(unsigned storage, const Window &window, Type elementType);
  unsigned slotOf(const Touch &touch);
  Value readWindow(const Binding &place, Type elementType, Location loc);
  /// What `to` holds after `area` of `tile`, which lies at `from`, is written.
  Value update(const Slot &to, Value old, Window from, Value tile, Area area,
               Location loc);
  Value merge(Value tile, Area area, Value old, Location loc);

  MemoryTrace trace;
  Variables &variables;
  OpBuilder &builder;
  std::vector<Slot> slots;
  std::map<std::tuple<unsigned, int64_t, Axis, Axis, const void *>, unsigned>
      indices;
  /// By written operand and slot: the slots reached, and whether they keep any
  /// of their old contents.
  DenseMap<std::pair<OpOperand *, unsigned>,
           llvm::SmallMapVector<unsigned, bool, 2>>
      reached;
  /// By storage of a popped tile, the one slot that holds it.
  DenseMap<unsigned, unsigned> homes;
};

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_TILEMEMORY_H
