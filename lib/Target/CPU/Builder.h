//===- Builder.h - Translating ops into steps -----------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_BUILDER_H
#define TILEWRIGHT_TARGET_CPU_BUILDER_H

#include "Frame.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::cpu {

/// Of a scalar type, or of a tile's elements.
Kind kindOf(Type type);
/// A scalar's is 1x1.
Shape shapeOf(Value value);
/// The kind in which primitives compute with `kind`.
Kind widened(Kind kind);
/// The bits of an undefined element.
inline uint64_t poisonOf(Kind kind) { return kind == Kind::I1 ? 1 : ~0ULL; }
/// `type`, or if `isUnsigned` the unsigned integer of its width.
exec::Element elementOf(Type type, bool isUnsigned);
inline bool isUnsigned(tile::Combiner combiner) {
  return combiner == tile::Combiner::MaxUnsigned ||
         combiner == tile::Combiner::MinUnsigned;
}
Function functionOf(tile::Combiner combiner, Kind kind);

/// An operand, or a primitive that has yet to be applied to some. Its user can
/// then chain another to it, or have it write straight to memory.
class Expression {
public:
  Expression(Operand operand) : inputs{operand} {}
  Expression(const Primitive &primitive, ArrayRef<Operand> operands,
             std::optional<Function> function = std::nullopt)
      : primitive(primitive), function(function), inputs(operands) {}

  Kind kind() const { return primitive ? primitive->result : inputs[0].kind; }
  Shape shape() const;
  ArrayRef<Operand> operands() const { return inputs; }

  bool isProduct() const { return primitive && primitive->summingLoop; }

  /// Writes the elements from (`row`, `col`) on. It may skip undefined ones,
  /// and returns the corner past which those lie, as `Frame::defined` has it.
  Shape writeTo(const View &out, Frame &frame, Shape extent, int64_t row = 0,
                int64_t col = 0) const;
  /// Of a product: writes shorter rows with the same sums as the first `extent`
  /// of it, and returns their length.
  int64_t writeRunsTo(const View &out, Frame &frame, Shape extent) const;

private:
  friend class Builder;

  bool canChain() const { return function && isChainable(*function, kind()); }
  /// Whether a NaN in any operand gives a NaN.
  bool spreadsPoison() const;
  /// As `Frame::defined`.
  Shape defined(Frame &frame) const;
  Views viewsFrom(Frame &frame, int64_t row, int64_t col) const;

  std::optional<Primitive> primitive;
  /// A conversion or a chain has none.
  std::optional<Function> function;
  SmallVector<Operand, kMaxArity> inputs;
};

class Builder {
public:
  Builder(func::FuncOp function, bool checked);
  Code finish();

  bool isChecked() const { return checked; }
  /// Whether undefined elements must be filled in. Truth values always are,
  /// since other bytes than 0 and 1 would survive an `or` with true.
  bool poisons(Kind kind) const { return checked || kind == Kind::I1; }
  Operand block() const { return code.block; }
  Operand blocks() const { return code.blocks; }
  void keepBlocksInOrder() { code.isSerial = true; }
  void noteWrite(Value pointer);

  Operand operator[](Value value) { return evaluate(lookup(value)); }
  Expression lookup(Value value) const { return values.at(value); }
  /// Evaluates `expression`, unless its only user can do that better.
  void bind(Value value, const Expression &expression);
  /// An integer value of any width, as `I64`s.
  Operand integers(Value value) {
    return evaluate(convert(lookup(value), Kind::I64));
  }

  Operand constant(Kind kind, uint64_t bits);
  /// Widens and narrows again for the kinds that have no primitives.
  Expression apply(Function function, ArrayRef<Expression> operands);
  /// `findConversion` says what this means.
  Expression convert(Expression source, Kind to, bool isUnsigned = false);
  Operand evaluate(const Expression &expression);
  void assign(Operand to, Operand from);

  /// Adds a step. `used` has all the tiles that it reads and writes.
  void emit(ArrayRef<Operand> used, Step step);
  /// Takes the steps that `build` adds, to be run by another.
  FailureOr<Steps> collect(function_ref<LogicalResult()> build);

  Registers registers;

private:
  /// Scalar ops are many and quick, so a run of them is one step.
  struct WordOp {
    decltype(Primitive::single) function;
    uint32_t result;
    std::array<uint32_t, kMaxArity> operands;
  };
  void flushWordOps();

  bool checked;
  Code code;
  std::vector<WordOp> wordOps;
  DenseMap<Value, Expression> values;
};

/// Refuses the valid IR that this target cannot run, such as tiles with
/// layouts.
LogicalResult check(func::FuncOp function);

/// Translates all but the terminator.
LogicalResult translateBody(Builder &builder, Block &body);

/// Whether it only serves to mask the edge of a reduction, which then does that
/// itself.
bool isPartOfReduction(Operation *op);

/// These return false if the op is not of their family.
bool translateElementwise(Builder &builder, Operation *op);
bool translateTileOp(Builder &builder, Operation *op);
bool translateOrderingOp(Builder &builder, Operation *op);
bool translateGlobalOp(Builder &builder, Operation *op);

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_BUILDER_H
