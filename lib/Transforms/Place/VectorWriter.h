//===- VectorWriter.h - The vector cores' function ------------------------===//
//
// Every value is a whole, row-major tile in `vec`, with rows that are rounded
// up to 32 bytes. A column is held as a row, and read as a column only by the
// ops that broadcast and reduce.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLACE_VECTORWRITER_H
#define TILEWRIGHT_TRANSFORMS_PLACE_VECTORWRITER_H

#include "CoreWriter.h"

namespace tilewright::placing {

class VectorWriter : public CoreWriter {
public:
  using CoreWriter::CoreWriter;

private:
  bool isCube() const override { return false; }
  LogicalResult write(Operation *op) override;
  void arrive(Value tile) override;
  Value carrierOf(Value tile) override {
    return isInAcc(tile) && !tile.getDefiningOp<tile::DotOp>() ? Value()
                                                               : make(tile);
  }
  void fillCarrier(Value carrier, Value tile) override;

  // Vector.cpp
  /// What this core holds of a tile.
  Shape shapeOf(Value tile) const;
  /// The first row and column of that, where they are not zero.
  Extents startOf(Value tile);
  /// What this core holds of a tile's first `rows` and `cols`.
  Extents validOf(Value tile, Value rows, Value cols);
  pto::TileSpec specOf(Shape shape, Type element) const;
  using CoreWriter::make;
  /// A new handle that suits a tile.
  Value make(Value tile);
  /// The handle of a tile. Splats and broadcasts are made only now.
  Value read(Value tile);
  /// A handle to a row, as a column.
  Value asColumn(Value handle);
  void broadcast(Value source, Value dst, Shape shape);
  void count(tile::IotaOp op);
  void transpose(Value from, Value to);
  void mask(tile::MaskOp op);
  LogicalResult reduce(tile::ReduceOp op);

  // VectorMemory.cpp
  Value isFirstCore();
  LogicalResult transfer(tile::GlobalWindowOpInterface op);
  /// One element, computed by the scalar unit.
  Value elementOf(Value tile, Extents position);
  LogicalResult gather(tile::LoadEachOp op);

  // VectorArithmetic.cpp
  LogicalResult compute(Operation *op);
  LogicalResult convert(tile::ConvertOp op);
  LogicalResult select(arith::SelectOp op);
  void combine(Operation *op, StringRef name);
};

inline bool isColumn(Value tile) {
  RankedTensorType type = tile::typeOf(tile);
  return type.getDimSize(0) > 1 && type.getDimSize(1) == 1;
}

/// Whether a tile only serves to find the elements of a gather, one by one.
bool isOnlyForGathers(Value tile);

} // namespace tilewright::placing

#endif // TILEWRIGHT_TRANSFORMS_PLACE_VECTORWRITER_H
