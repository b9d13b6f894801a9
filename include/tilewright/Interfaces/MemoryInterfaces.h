//===- MemoryInterfaces.h - How ops describe their memory -----------------===//
//
// The analyses see both dialects through these interfaces alone.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_INTERFACES_MEMORYINTERFACES_H
#define TILEWRIGHT_INTERFACES_MEMORYINTERFACES_H

#include "tilewright/Hardware/Hardware.h"
#include "tilewright/Support/Geometry.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/IR/OpDefinition.h"

namespace tilewright {

struct Allocation {
  enum Kind : uint8_t {
    /// Holds data only between a write and the reads that it reaches.
    Tile,
    /// Is used behind the function's back, so it is always live.
    Reserve
  };
  Kind kind;
  hw::Space space;
  int64_t size;
  int64_t alignment;
  /// Null if the planner is to choose.
  OpFoldResult address;
};

/// The part of a buffer that a handle stands for.
struct Window {
  int64_t offset = 0;
  Geometry geometry;
  /// If false, the handle is somewhere inside this window.
  bool exact = true;
};

/// Gives the integer that an operand holds, if that is known.
using KnownIndex = function_ref<std::optional<int64_t>(OpFoldResult)>;

/// A rectangle whose members may be known only at run time. A null origin is
/// zero. A null extent is unknown.
struct Region2D {
  OpFoldResult rows, cols;
  OpFoldResult row = {}, col = {};
};

struct Access {
  enum Kind : uint8_t {
    Read,
    Write,
    /// Leaves rubbish in the bytes.
    Scratch,
    /// The two ends of an asynchronous write.
    StartWrite,
    FinishWrite
  };
  /// Another op's operand, if that op named the tile for later use.
  OpOperand *operand;
  Kind kind;
  Region2D region;
  /// This read may start at the same address as the op's destination, if the
  /// two have the same geometry.
  bool inPlace = false;
  /// This read repeats one row down the destination. It may still be going on
  /// when a5's vector pipe starts its next op.
  bool broadcast = false;
};

/// The op's one region runs once, where the op stands.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
struct RunsRegionOnce : OpTrait::TraitBase<Op, RunsRegionOnce> {};

/// Operand 0, a handle, stands for other bytes once the op has run.
template <typename Op> // NOLINTNEXTLINE(*-crtp-*): MLIR derives from it
struct RebindsHandle : OpTrait::TraitBase<Op, RebindsHandle> {};

/// On an op: the numbers of the operands that its author placed at the address
/// of its destination. They may stay there.
inline constexpr StringLiteral kInPlaceAttrName = "pto.in_place";
/// On an automatic buffer: the address that it had before it was lifted.
inline constexpr StringLiteral kPreviousAddressAttrName = "pto.previous_addr";
/// On a module: the name of its architecture.
inline constexpr StringLiteral kTargetAttrName = "pto.target_arch";

/// The target of the module around `op`. An absent or unknown name means a3.
const hw::Target &getTarget(Operation *op);

} // namespace tilewright

#include "tilewright/Interfaces/MemoryInterfaces.h.inc"
#include "tilewright/Interfaces/MemoryInterfacesTypes.h.inc"

#endif // TILEWRIGHT_INTERFACES_MEMORYINTERFACES_H
