//===- Description.h - What it takes to run a program ---------------------===//
//
// A `tile.program` as flat tables: numbered values, the arithmetic on its
// sizes, and its steps. `Executable` follows these tables, and `NAME_launch` is
// printed from them, so that the two cannot disagree.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_DESCRIPTION_H
#define TILEWRIGHT_RUNTIME_DESCRIPTION_H

#include "tilewright/Dialect/Tile/ProgramOps.h"

#include <variant>

namespace tilewright::runtime {

/// The number of a value. A program's arguments come first, in their order.
using Slot = unsigned;
/// The position of a formula.
using Size = unsigned;

/// One step of the arithmetic on a program's sizes.
struct Formula {
  enum Kind : uint8_t { Constant, Argument, Add, Mul, FloorDiv, Min, Max };
  Kind kind;
  /// A constant's value, an argument's slot, or two earlier formulas.
  int64_t a = 0, b = 0;

  /// Applies a binary kind. It wraps, and dividing by zero gives zero.
  int64_t apply(int64_t left, int64_t right) const;
  auto operator<=>(const Formula &) const = default;
};

/// What a slot holds: a scalar, a pointer, or something of the host's alone.
struct SlotInfo {
  Value value;
  /// Of a tensor, in elements.
  SmallVector<Size, 4> sizes = {}, strides = {};
  /// Of a pointer: the bytes that may be touched through it, and how many of
  /// those come before its tensor's first element.
  Size bytes = 0, skipped = 0;
  /// Some launch takes it.
  bool isLaunched = false;
};

/// The host makes a tensor, which it or its caller will see.
struct Allocate {
  Slot slot;
  StringRef place;
  /// The tensor whose memory it gets, if that is not to be new.
  std::optional<Slot> over;
};

/// The host provides some temporaries of one device with a single allocation.
struct Workspace {
  Slot slot;
  StringRef place;
  /// It must start as zeros, and is left so.
  bool holdsCounters;
  /// Each one's slot, and its offset in bytes.
  SmallVector<std::pair<Slot, Size>> temporaries = {};
};

/// One grid. If it has several parts, they are independent of each other.
struct Grid {
  struct Part {
    /// A `func.func`, or the `tile.code` of the whole grid.
    Operation *kernel;
    StringRef label;
    Size blocks;
    SmallVector<Slot> arguments;
    /// What `ProgramOptions::choices` knows it by.
    int64_t origin;
  };
  SmallVector<Part, 1> parts;
  StringRef place;
  /// The grids that it waits for, by their position among the grids. Without
  /// this, it waits for all earlier steps.
  std::optional<ArrayRef<int64_t>> after;
  /// The most that any part has.
  int64_t choices;
};

/// The host runs an op of its own.
struct Callback {
  StringRef name;
  SmallVector<Slot> operands, results;
};

/// Two sizes must be equal.
struct Requirement {
  Size a, b;
};

struct Step {
  std::variant<Allocate, Workspace, Grid, Callback, Requirement> action;
  /// The slots that nothing needs after it.
  SmallVector<Slot, 2> dead = {};
};

/// It refers to the IR that it was read from.
struct Description {
  /// `program` must have had its workspace planned.
  explicit Description(tile::ProgramOp program);

  tile::ProgramOp program;
  unsigned numArguments = 0;
  std::vector<SlotInfo> slots;
  /// Each comes after its operands. The first is the constant 0.
  std::vector<Formula> formulas;
  std::vector<Step> steps;
  SmallVector<Slot> results;
};

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_DESCRIPTION_H
