//===- TileBuilder.h - Builds arithmetic on tiles -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_TILEBUILDER_H
#define TILEWRIGHT_TRANSFORMS_RAISE_TILEBUILDER_H

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::raising {

/// Whether this is one of the narrow floats, which can only be moved.
bool isOpaque(Type type);
/// The type that holds a `pto` scalar. It has no sign, and is not opaque.
Type raisedType(Type type);

/// A rectangle whose members are index values. A null origin is zero.
struct Area {
  Value rows, cols;
  Value row = {}, col = {};
};

using Shape = std::array<int64_t, 2>;
inline Shape shapeOf(Value tile) {
  return {tile::typeOf(tile).getDimSize(0), tile::typeOf(tile).getDimSize(1)};
}

/// A parameter named `element`, `from` or `to` is a `pto` type, with its sign.
/// Positions in tiles are i32.
struct TileBuilder : tile::IndexBuilder {
  using IndexBuilder::add, IndexBuilder::mul, IndexBuilder::sub;

  // Tiles from nothing.
  Value splat(Shape shape, Value scalar) const;
  Value fill(Shape shape, Type element, int64_t number) const;
  /// A number, in a scalar or a tile of the type of `model`.
  Value like(Value model, int64_t number) const;
  Value iota(Shape shape, unsigned axis) const;
  /// Each element's position, counted along the rows.
  Value order(Shape shape) const;
  /// An index, in each element of a tile of the type of `model`.
  Value spread(Value model, Value index) const;
  /// Whether each position is in the top-left `area`.
  Value inside(Shape shape, Area area) const;
  Area whole(Shape shape) const {
    return {constant(shape[0]), constant(shape[1])};
  }

  // Moves. What they bring in from outside a tile is undefined.
  /// A tile of `shape` that has `tile` at (`row`, `col`).
  Value place(Value tile, Shape shape, Value row, Value col) const;
  Value broadcast(Value tile, Shape shape) const;
  Value mask(Value tile, Area area, Value other) const;
  Value gather(Value tile, Value rows, Value cols) const;
  /// Element (i, j) comes from (i, `cols[i, j]`).
  Value gatherInRows(Value tile, Value cols) const;
  /// For each position of `shape`, the greatest of `writers` whose element of
  /// `targets` is its `order`, or -1.
  Value lastWriters(Shape shape, Value targets, Value writers) const;
  Value item(Value tile, Value row, Value col) const;

  // Arithmetic, on scalars too.
  Value convert(Value value, Type from, Type to,
                Rounding rounding = Rounding::NearestEven,
                bool saturate = false) const;
  /// Floats stay floats, but lose their fractions.
  Value roundToInteger(Value value, Rounding rounding) const;
  /// Between signless integers and indices, with the sign extended.
  Value toInteger(Value value, Type type) const;
  Value bitcast(Value value, Type element) const;
  Value apply(ScalarFunction function, Type element, ArrayRef<Value> inputs,
              bool precise = false) const;
  Value compare(pto::CmpMode mode, Type element, Value a, Value b) const;
  Value equal(Value a, Value b) const;
  Value both(Value a, Value b) const { return fold<arith::AndIOp>(a, b); }
  Value add(Value a, int64_t b) const { return add(a, like(a, b)); }
  Value sub(Value a, int64_t b) const { return sub(a, like(a, b)); }
  Value mul(Value a, int64_t b) const { return mul(a, like(a, b)); }
  /// These two take `a` to have no sign.
  Value div(Value a, int64_t b) const;
  Value rem(Value a, int64_t b) const;
  /// `value`, but no less than 0 and no more than `limit`.
  Value clamp(Value value, Value limit) const;

  /// The value that `function` leaves its other operand alone with.
  Value identity(Shape shape, Type element, ScalarFunction function) const;
  Value reduce(Value tile, Type element, ScalarFunction function,
               unsigned axis) const;

private:
  Value applyToReals(ScalarFunction function, Value x, Value y,
                     bool precise) const;
  Value applyToIntegers(ScalarFunction function, Type element, Value x,
                        Value y) const;
  Value takeDivisorsSign(Type element, Value rest, Value divisor) const;
};

tile::Combiner combinerOf(ScalarFunction function, Type element);

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_TILEBUILDER_H
