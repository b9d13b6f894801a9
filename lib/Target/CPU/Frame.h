//===- Frame.h - Translated code, and one thread's state in it ------------===//

#ifndef TILEWRIGHT_TARGET_CPU_FRAME_H
#define TILEWRIGHT_TARGET_CPU_FRAME_H

#include "Registers.h"
#include "tilewright/Target/CPU/Routine.h"

#include "llvm/ADT/FunctionExtras.h"

namespace tilewright::cpu {

class Frame;

/// Returns false after a fault.
using Step = llvm::unique_function<bool(Frame &) const>;
using Steps = std::vector<Step>;

struct Parameter {
  /// A pointer's value is its position.
  Operand operand;
  /// Of a scalar, its type.
  std::optional<exec::Element> scalar;
  bool isWritten = false;
};

struct Code {
  Operation *function = nullptr;
  /// Holds `function`, if that is a copy of the given one.
  OwningOpRef<func::FuncOp> copy;
  Steps steps;
  std::vector<Home> homes;
  int64_t scratchBytes = 0;
  std::vector<Parameter> parameters;
  Operand block, blocks;
  /// The result depends on the order of the blocks.
  bool isSerial = false;
};

struct Buffer {
  std::byte *data;
  int64_t bytes;
  /// The launch writes none of it, so a load need not take a copy.
  bool isStable;
};

inline constexpr Shape kUnbounded = {INT64_MAX, INT64_MAX};

class Frame {
public:
  Frame(const Code &code, int64_t blocks, ArrayRef<exec::Argument> arguments,
        function_ref<bool()> mustStop);

  std::optional<Fault> runBlock(int64_t block);
  bool run(const Steps &steps) {
    if (++runs % kRunsBetweenPolls == 0 && mustStop())
      return fail(code.function, "was interrupted");
    return llvm::all_of(steps, [&](const Step &step) { return step(*this); });
  }
  /// Returns false, for the step to return.
  bool fail(Operation *op, const Twine &message);

  uint64_t &word(uint32_t id) { return registers[id].word; }
  /// `operand` is a word of the kind `I64`.
  int64_t integer(Operand operand) { return word(operand.id); }
  /// The same, clamped to a tile's extent.
  int64_t extent(Operand operand, int64_t most) {
    return std::clamp<int64_t>(integer(operand), 0, most);
  }
  /// `operand` is a word of the kind `I1`.
  bool holds(Operand operand) { return word(operand.id) & 1; }
  const Buffer &buffer(Operand pointer) { return buffers[integer(pointer)]; }

  /// Where its elements are now.
  View &view(Operand operand) { return registers[operand.id].view; }
  View home(Operand operand) const { return registers[operand.id].home; }
  /// All past this corner is undefined, so arithmetic can skip it. Along an
  /// axis that is defined to its end it has no bound, since it may be
  /// broadcast.
  Shape &defined(Operand operand) { return registers[operand.id].defined; }

private:
  static constexpr unsigned kRunsBetweenPolls = 64;

  struct Register {
    uint64_t word = 0;
    View view, home;
    Shape defined = kUnbounded;
  };
  struct alignas(kScratchAlignment) Line {
    std::byte bytes[kScratchAlignment];
  };

  const Code &code;
  function_ref<bool()> mustStop;
  unsigned runs = 0;
  std::vector<Register> registers;
  std::vector<Line> scratch;
  std::vector<Buffer> buffers;
  std::optional<Fault> fault;
};

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_FRAME_H
