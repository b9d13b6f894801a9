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
  std::optional<pto::ViewLayout> layout = {};
  /// In the last two dimensions: where a window starts in its view, and how
  /// large that view is.
  Rect inView = {};

  /// A window as a matrix: its last dimension gives the columns, and all the
  /// others the rows. `column` asks for a vector to be stood on end.
  int64_t rowOffset(int64_t row, bool column) const;
  int64_t colStride() const;
  /// The elements from the lowest to the highest of `rows` by `cols`.
  Interval span(int64_t rows, int64_t cols, bool column) const;
  /// The same for all of its shape.
  Interval span() const;
  /// The offset of an element of a window whose memory holds whole boxes, as
  /// `boxes` has them. `perBlock` elements take 32 bytes.
  int64_t boxedOffset(int64_t row, int64_t col, pto::ViewLayout boxes,
                      int64_t perBlock) const;
  /// The stored elements that a transfer of `rows` by `cols` of a tile moves.
  /// The hardware counts the rows of a window, or the columns that lie apart.
  Rect moved(pto::TileBufType tile, int64_t rows, int64_t cols) const;
};

/// The layout of the boxes that a `tload` or `tstore` finds in `window`. It is
/// empty if strides alone say where the elements are.
std::optional<pto::ViewLayout> findBoxes(Operation *op,
                                         const GlobalRef &window);

/// One on-chip memory of one block.
struct MemoryId {
  int64_t block = 0;
  hw::Space space = hw::Space::Vec;
  /// The vector core that a `vec` belongs to.
  int subBlock = 0;

  auto operator<=>(const MemoryId &) const = default;
};

struct TileRef {
  MemoryId memory;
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
