//===- Environment.h - The values of a running function -------------------===//

#ifndef TILEWRIGHT_EXECUTOR_ENVIRONMENT_H
#define TILEWRIGHT_EXECUTOR_ENVIRONMENT_H

#include "tilewright/Executor/Executor.h"

#include <variant>

namespace tilewright::exec {

/// A pointer, a tensor view or a window of one.
struct GlobalRef {
  /// The position of the kernel parameter that it points into.
  size_t argument = 0;
  /// These count elements.
  int64_t offset = 0;
  SmallVector<int64_t, 2> shape, strides;

  /// A window as a matrix: its last dimension gives the columns, and all the
  /// others the rows. `column` asks for a vector to be stood on end.
  int64_t rowOffset(int64_t row, bool column) const;
  int64_t colStride() const;
  /// The elements from the lowest to the highest of `rows` by `cols`.
  Interval span(int64_t rows, int64_t cols, bool column) const;
  /// The same for all of its shape.
  Interval span() const;
};

struct TileRef {
  hw::Space space = hw::Space::Vec;
  int64_t address = 0;
  Geometry geometry;
  int64_t rows = 0, cols = 0;
};

using LocalArray = std::shared_ptr<std::vector<Number>>;
/// The empty alternative is a value that is not known.
using RuntimeValue =
    std::variant<std::monostate, Number, GlobalRef, TileRef, LocalArray>;

/// Evaluates the ops that compute scalars and global addresses.
class Environment {
public:
  Environment(const pto::KernelCore &core, const Launch &launch, int64_t block);

  RuntimeValue &operator[](Value value) { return values[value]; }
  template <typename T>
  T &get(Value value) {
    return std::get<T>(values[value]);
  }
  int64_t integer(Value value) { return get<Number>(value).integer; }
  /// The same, for what may be an attribute.
  int64_t integerOf(OpFoldResult given);
  bool isKnown(Value value) { return values[value].index() != 0; }
  /// Assigns in parallel, so that values can be swapped.
  void assign(ValueRange to, ValueRange from);

  enum class Status : uint8_t { Done, NotPure, DividesByZero };
  /// Every operand must be known.
  Status evaluate(Operation *op);

private:
  Number identity(pto::Identity which) const;

  pto::KernelCore core;
  int64_t block, blocks;
  DenseMap<Value, RuntimeValue> values;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_ENVIRONMENT_H
