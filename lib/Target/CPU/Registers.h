//===- Registers.h - Where values live ------------------------------------===//
//
// Time counts steps in the order in which they are written. A tile's memory
// goes to another once its last step has passed.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_REGISTERS_H
#define TILEWRIGHT_TARGET_CPU_REGISTERS_H

#include "tilewright/Support/LLVM.h"
#include "tilewright/Target/CPU/Primitives.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace tilewright::cpu {

/// Scratch tiles start at multiples of a cache line.
inline constexpr int64_t kScratchAlignment = 64;

/// The contents of a register, read as elements of one kind.
struct Operand {
  uint32_t id = 0;
  Kind kind = Kind::I64;
  /// An axis along which the value only repeats is stored with extent 1, so a
  /// splat or a broadcast is the same operand as its source.
  Shape shape;

  int64_t width() const { return widthOf(kind); }
  /// A single element is kept in a word, and takes no scratch memory.
  bool isWord() const { return shape.size() == 1; }
};

/// The place of a register, in each thread.
struct Home {
  Operand operand;
  /// If it is a constant, its elements.
  std::vector<std::byte> constant;
  /// Otherwise, unless it is a word, where it is in the scratch memory.
  int64_t offset = 0;
};

class Registers {
public:
  /// A register that the next step writes. That step reads `replaced` element
  /// by element, so the result may take the place of one that is not read
  /// again.
  Operand create(Kind kind, Shape shape, ArrayRef<Operand> replaced = {});
  /// One that its step may point at global memory, instead of writing it.
  Operand createView(Kind kind, Shape shape);
  Operand createConstant(Kind kind, Shape shape, ArrayRef<std::byte> elements);

  int64_t now() const { return time; }
  /// Records a step that reads or writes `operands`.
  void use(ArrayRef<Operand> operands);
  /// Keeps what the steps from `start` on found, so that they can run again.
  void repeatFrom(int64_t start);
  /// Tries to have `value` computed in `target`, which saves copying it there.
  /// It must have been created at `start` or later.
  bool computeIn(Operand target, Operand value, int64_t start);

  /// Places every register, and returns the bytes of scratch memory.
  int64_t plan();
  std::vector<Home> takeHomes() { return std::move(homes); }

private:
  struct Life {
    int64_t first, last;
    /// Those of its own size that it may replace.
    SmallVector<uint32_t, kMaxArity> replaced;
    /// The register whose place it shares.
    std::optional<uint32_t> host;
    bool isView = false;
  };

  bool needsScratch(uint32_t id) const {
    return !homes[id].operand.isWord() && homes[id].constant.empty();
  }

  int64_t time = 0;
  std::vector<Home> homes;
  std::vector<Life> lives;
};

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_REGISTERS_H
