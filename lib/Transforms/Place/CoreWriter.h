//===- CoreWriter.h - What both kinds of core write alike -----------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLACE_COREWRITER_H
#define TILEWRIGHT_TRANSFORMS_PLACE_COREWRITER_H

#include "Division.h"
#include "tilewright/Hardware/Hardware.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright::placing {

using Shape = std::array<int64_t, 2>;
/// The rows and the columns of a tile that count, as run-time values.
using Extents = std::array<Value, 2>;

/// One end of a crossing's FIFO, as the function declares it.
struct Fifo {
  int64_t slotBytes, slots, reserveBytes;
  /// On a3: where its slots lie among a block's, in global memory.
  int64_t offset;
};
struct Fifos {
  SmallVector<Fifo> all;
  int64_t bytesOfBlock = 0;
};

/// Writes one core's function. Scalars and control flow are the same on every
/// core, and what a core does not need of them is removed afterwards.
class CoreWriter {
public:
  CoreWriter(const Division &division, func::FuncOp function)
      : division(division), function(function),
        builder(OpBuilder::atBlockEnd(&function.front())),
        index{builder, function.getLoc()} {}
  CoreWriter(const CoreWriter &) = delete;
  CoreWriter &operator=(const CoreWriter &) = delete;
  virtual ~CoreWriter() = default;

  /// `peer` names the other function, if there are FIFOs.
  LogicalResult run(const Fifos &fifos, StringRef peer);

protected:
  virtual bool isCube() const = 0;
  /// For an op without regions that has a tile among its operands or results.
  virtual LogicalResult write(Operation *op) = 0;
  /// Called once a tile has been defined, on whichever core.
  virtual void arrive(Value tile) = 0;
  /// The handle in which control flow passes a tile, if this core holds it.
  virtual Value carrierOf(Value tile) = 0;
  virtual void fillCarrier(Value carrier, Value tile) = 0;
  virtual void leave(scf::ForOp /*loop*/) {}

  Value scalar(Value old) const { return mapping.lookup(old); }
  /// An op on tiles, which has no results.
  Operation *make(const Twine &name, ValueRange operands,
                  ArrayRef<NamedAttribute> attributes = {});
  Value allocate(pto::TileSpec spec, Extents valid = {});
  /// The same bytes under another type.
  Value reshape(Value handle, const pto::TileSpec &spec);
  /// A handle to the same tile with a smaller valid shape.
  Value restrict(Value handle, Extents valid);
  /// `given`, less `start`, from zero up to the tile's shape.
  Extents clip(Extents given, Shape shape, Extents start = {});
  /// A window of global memory.
  Value windowOf(Value base, Value offset, Extents valid, Extents strides);
  void load(Value handle, Extents valid, function_ref<Value()> window);
  void store(tile::StoreOp op, Value handle, Value window);
  void pad(Value handle, Extents valid, pto::Pad with);
  Value isPartial(Value handle, Extents valid);
  Value isNotEmpty(Extents valid);
  Value negate(Value condition);
  void when(Value condition, function_ref<void()> yes,
            function_ref<void()> no = nullptr);
  /// The same, for a case that is the exception.
  void whenRarely(Value condition, function_ref<void()> rare,
                  function_ref<void()> usual = nullptr);
  void push(Value tile, Value handle);
  Value pop(Value tile, const pto::TileSpec &spec);

  const Division &division;
  func::FuncOp function;
  OpBuilder builder;
  tile::IndexBuilder index;
  /// From the raised function's scalars and tiles to scalars and handles.
  IRMapping mapping;

private:
  void declare(const Fifos &fifos, StringRef peer);
  LogicalResult writeScalar(Operation *op);
  LogicalResult writeBlock(Block &block);
  LogicalResult writeControl(Operation *op);
  /// Puts the tiles among `sources` in the carriers of `targets`, and gives the
  /// scalars.
  SmallVector<Value> pass(ValueRange sources, ValueRange targets);
};

LogicalResult writeCube(const Division &division, func::FuncOp function,
                        const Fifos &fifos, StringRef peer);
LogicalResult writeVector(const Division &division, func::FuncOp function,
                          const Fifos &fifos, StringRef peer);

/// Removes what is not needed and the copies that can go, and lets each slot of
/// a FIFO be held for as short as can be.
void tidy(func::FuncOp function);

} // namespace tilewright::placing

#endif // TILEWRIGHT_TRANSFORMS_PLACE_COREWRITER_H
