//===- RaiseElementwise.cpp - Elementwise ops and quantisation ------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/QuantOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {

using namespace pto;

Value CoreRaiser::readInput(Value input, Shape shape, Type element) {
  if (isHandle(input))
    return readAs(input, shape);
  // C++ truncates a float that it converts to an integer.
  bool truncates = element.isInteger() && isa<FloatType>(input.getType());
  return make.splat(shape, make.convert(scalar(input), input.getType(), element,
                                        truncates ? Rounding::TowardZero
                                                  : Rounding::NearestEven));
}

Value CoreRaiser::readVector(ElementwiseOpInterface op, Shape shape) {
  Value vector = op.getInputs().back();
  if (int64_t block = op.getRepeatedColumns(); block > 1) {
    Value cols = make.rem(make.iota(shape, 1), block);
    return make.gatherInRows(read(vector), cols);
  }
  Shape given = shape;
  given[op.getBroadcast() == Broadcast::PerRow] = 1;
  return make.broadcast(readAs(vector, given), shape);
}

bool CoreRaiser::raiseElementwise(Operation *op) {
  using enum ScalarFunction;
  auto perRow = [&](Value column, Shape shape) {
    return make.broadcast(readAs(column, {shape[0], 1}), shape);
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ElementwiseOpInterface each) {
        Shape shape = extentsOf(each.getDst());
        Type element = elementOf(each.getDst());
        bool repeats = each.getBroadcast() != Broadcast::None;
        SmallVector<Value, 3> inputs;
        for (Value input : each.getInputs().drop_back(repeats))
          inputs.push_back(readInput(input, shape, element));
        if (repeats)
          inputs.push_back(readVector(each, shape));
        write(op,
              make.apply(each.getFunction(), element, inputs,
                         wantsHighPrecision(op)),
              valid(each.getDst()));
      })
      .Case([&](TCvtOp cvt) {
        Type from = elementOf(cvt.getSrc()), to = elementOf(cvt.getDst());
        Value tile = read(cvt.getSrc());
        write(op,
              from.isF32() && to.isF32()
                  ? make.roundToInteger(tile, cvt.getRounding())
                  : make.convert(tile, from, to, cvt.getRounding(),
                                 cvt.saturates()),
              valid(cvt.getDst()));
      })
      .Case([&](TAxpyOp axpy) {
        Shape shape = extentsOf(axpy.getDst());
        Type element = elementOf(axpy.getDst());
        Value term =
            make.apply(Mul, element,
                       {make.convert(readAs(axpy.getSrc(), shape),
                                     elementOf(axpy.getSrc()), element),
                        readInput(axpy.getScalar(), shape, element)});
        write(op, make.apply(Add, element, {read(axpy.getDst()), term}),
              valid(axpy.getDst()));
      })
      .Case([&](TQuantOp quant) {
        Shape shape = extentsOf(quant.getSrc());
        Type real = elementOf(quant.getSrc());
        Value offset = quant.getOffset();
        Value tile = make.apply(
            Mul, real, {read(quant.getSrc()), perRow(quant.getScale(), shape)});
        if (offset)
          tile = make.apply(Add, real, {tile, perRow(offset, shape)});
        // The kind of quantisation says whether the bytes have a sign.
        Type byte = builder.getIntegerType(8, /*isSigned=*/!offset);
        write(quant.getDstMutable(),
              make.convert(tile, real, byte, Rounding::NearestEven, true),
              valid(quant.getSrc()));
      })
      .Case([&](TDequantOp dequant) {
        Shape shape = extentsOf(dequant.getDst());
        Type real = elementOf(dequant.getDst());
        Value tile = make.convert(readAs(dequant.getSrc(), shape),
                                  elementOf(dequant.getSrc()), real);
        tile =
            make.apply(Sub, real, {tile, perRow(dequant.getOffset(), shape)});
        write(op,
              make.apply(Mul, real, {tile, perRow(dequant.getScale(), shape)}),
              valid(dequant.getDst()));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
