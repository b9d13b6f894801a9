//===- RaiseCompute.cpp - Ops that compute or move tiles ------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace tile;

Type elementOf(Value handle) { return pto::tileType(handle).getElementType(); }

/// The least or the greatest value of a type.
Attribute extreme(Type type, bool greatest) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type,
                          APFloat::getInf(real.getFloatSemantics(), !greatest));
  unsigned bits = type.getIntOrFloatBitWidth();
  APInt value = greatest ? APInt::getMaxValue(bits) : APInt::getZero(bits);
  if (!type.isUnsignedInteger())
    value.flipBit(bits - 1);
  return IntegerAttr::get(signless(type), value);
}

Attribute number(Type type, int value) {
  if (isa<FloatType>(type))
    return FloatAttr::get(type, value);
  return IntegerAttr::get(signless(type), value);
}

Value applyToReals(const IndexBuilder &b, ScalarFunction function, Value x,
                   Value y, bool precise) {
  auto flags = precise ? arith::FastMathFlags::none : arith::FastMathFlags::afn;
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return b.fold<math::AbsFOp>(x);
  case Neg:
    return b.fold<arith::NegFOp>(x);
  case Exp:
    return b.fold<math::ExpOp>(x, flags);
  case Log:
    return b.fold<math::LogOp>(x, flags);
  case Sqrt:
    return b.fold<math::SqrtOp>(x, flags);
  case Rsqrt:
    return b.fold<math::RsqrtOp>(x, flags);
  case Add:
    return b.fold<arith::AddFOp>(x, y);
  case Sub:
    return b.fold<arith::SubFOp>(x, y);
  case Mul:
    return b.fold<arith::MulFOp>(x, y);
  case Div:
    return b.fold<arith::DivFOp>(x, y, flags);
  case Max:
    return b.fold<arith::MaximumFOp>(x, y);
  case Min:
    return b.fold<arith::MinimumFOp>(x, y);
  case ExpDif:
    return b.fold<math::ExpOp>(b.fold<arith::SubFOp>(x, y), flags);
  default:
    return x;
  }
}

Value applyToIntegers(const IndexBuilder &b, ScalarFunction function, Value x,
                      Value y, bool isUnsigned) {
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return isUnsigned ? x : b.fold<math::AbsIOp>(x);
  case Add:
    return b.add(x, y);
  case Sub:
    return b.sub(x, y);
  case Mul:
    return b.mul(x, y);
  case Div:
    return isUnsigned ? b.fold<arith::DivUIOp>(x, y)
                      : b.fold<arith::DivSIOp>(x, y);
  case Max:
    return isUnsigned ? b.fold<arith::MaxUIOp>(x, y)
                      : b.fold<arith::MaxSIOp>(x, y);
  case Min:
    return isUnsigned ? b.fold<arith::MinUIOp>(x, y) : b.min(x, y);
  default:
    return x;
  }
}

/// The row and column of a flat offset, or of a tile of them.
std::pair<Value, Value> unflatten(const IndexBuilder &b, Value handle,
                                  Value offset,
                                  function_ref<Value(int64_t)> constant) {
  pto::TileBufType type = pto::tileType(handle);
  bool rowMajor = type.getSpec().blockLayout == pto::BlockLayout::RowMajor;
  Value length = constant(rowMajor ? type.getCols() : type.getRows());
  Value major = b.fold<arith::DivUIOp>(offset, length);
  Value minor = b.fold<arith::RemUIOp>(offset, length);
  return rowMajor ? std::pair(major, minor) : std::pair(minor, major);
}

} // namespace

Value CoreRaiser::fill(RankedTensorType type, Attribute value) {
  return SplatOp::create(
      builder, index.loc, type,
      arith::ConstantOp::create(builder, index.loc, cast<TypedAttr>(value)));
}

Value CoreRaiser::convert(Value value, Type from, Type to, Rounding rounding,
                          bool saturate) {
  Type result = signless(to);
  if (isTile(value))
    result = typeOf(value).clone(result);
  bool isUnsigned = from.isUnsignedInteger() || from.isInteger(1);
  if (value.getType() == result &&
      (!saturate || isUnsigned == to.isUnsignedInteger()))
    return value;
  return ConvertOp::create(builder, index.loc, result, value,
                           static_cast<RoundingMode>(rounding), saturate,
                           isUnsigned, to.isUnsignedInteger());
}

void CoreRaiser::raiseElementwise(pto::ElementwiseOpInterface op) {
  RankedTensorType type = tensorType(op.getDst());
  Type element = elementOf(op.getDst());
  SmallVector<Value, 2> inputs;
  for (Value input : op.getInputs()) {
    SmallVector<int64_t, 2> shape(type.getShape());
    if (inputs.size() + 1 == op.getInputs().size() &&
        op.getBroadcast() != pto::Broadcast::None)
      shape[op.getBroadcast() == pto::Broadcast::PerRow] = 1;
    inputs.push_back(
        isa<pto::TileBufType>(input.getType())
            ? index.fold<BroadcastOp>(type, readAs(input, shape))
            : index.fold<SplatOp>(
                  type, convert(scalar(input), input.getType(), element)));
  }

  using enum ScalarFunction;
  ScalarFunction function = op.getFunction();
  if (function == Relu || function == Recip ||
      (function == Neg && element.isInteger())) {
    inputs.insert(inputs.begin(),
                  fill(type, number(element, function == Recip)));
    function = function == Relu ? Max : function == Recip ? Div : Sub;
  }
  write(op,
        element.isInteger()
            ? applyToIntegers(index, function, inputs.front(), inputs.back(),
                              element.isUnsignedInteger())
            : applyToReals(index, function, inputs.front(), inputs.back(),
                           pto::wantsHighPrecision(op)),
        valid(op.getDst()));
}

void CoreRaiser::raiseReduction(pto::ReductionOpInterface op) {
  Type element = elementOf(op.getSrc());
  Type wide =
      element.isF16() || element.isBF16() ? builder.getF32Type() : element;
  bool isUnsigned = element.isUnsignedInteger();
  auto [combiner, identity] = [&]() -> std::pair<Combiner, Attribute> {
    switch (op.getFunction()) {
    case ScalarFunction::Max:
      return {isUnsigned ? Combiner::MaxUnsigned : Combiner::Max,
              extreme(wide, false)};
    case ScalarFunction::Min:
      return {isUnsigned ? Combiner::MinUnsigned : Combiner::Min,
              extreme(wide, true)};
    case ScalarFunction::Mul:
      return {Combiner::Mul, number(wide, 1)};
    default:
      return {Combiner::Add, number(wide, 0)};
    }
  }();
  Value source = convert(read(op.getSrc()), element, wide);
  Area area = valid(op.getSrc());
  source = index.fold<MaskOp>(source, area.rows, area.cols,
                              fill(typeOf(source), identity));
  SmallVector<int64_t, 2> shape(typeOf(source).getShape());
  shape[op.getAxis()] = 1;
  (op.getAxis() ? area.cols : area.rows) = index.constant(1);
  Value result =
      ReduceOp::create(builder, index.loc, typeOf(source).clone(shape), source,
                       combiner, op.getAxis());
  write(op, convert(result, wide, element), area);
}

void CoreRaiser::raiseMatmul(pto::MatmulOpInterface op) {
  RankedTensorType type = tensorType(op.getDst());
  int64_t m = type.getDimSize(0), n = type.getDimSize(1);
  int64_t k =
      llvm::alignTo(pto::tileType(op.getLhs()).getCols(),
                    kMmaDepthBytes / pto::elementBytes(elementOf(op.getLhs())));
  Area lhsValid = valid(op.getLhs());
  // Anything may lie past K, and zero times NaN is not zero.
  auto factor = [&](Value handle, ArrayRef<int64_t> shape, Value rows,
                    Value cols) {
    Value tile = readAs(handle, shape);
    return index.fold<MaskOp>(tile, rows, cols,
                              fill(typeOf(tile), number(elementOf(handle), 0)));
  };
  Value lhs = factor(op.getLhs(), {m, k}, index.constant(m), lhsValid.cols);
  Value rhs = factor(op.getRhs(), {k, n}, lhsValid.cols, index.constant(n));
  Value addend = op.getAddend() ? readAs(op.getAddend(), type.getShape())
                                : fill(type, number(type.getElementType(), 0));
  write(op, DotOp::create(builder, index.loc, lhs, rhs, addend),
        {lhsValid.rows, valid(op.getRhs()).cols});
}

LogicalResult CoreRaiser::raiseCompute(Operation *op) {
  if (auto elementwise = dyn_cast<pto::ElementwiseOpInterface>(op))
    raiseElementwise(elementwise);
  else if (auto reduction = dyn_cast<pto::ReductionOpInterface>(op))
    raiseReduction(reduction);
  else if (auto matmul = dyn_cast<pto::MatmulOpInterface>(op))
    raiseMatmul(matmul);
  else if (auto cvt = dyn_cast<pto::TCvtOp>(op))
    write(op,
          convert(read(cvt.getSrc()), elementOf(cvt.getSrc()),
                  elementOf(cvt.getDst()), cvt.getRounding(), cvt.saturates()),
          valid(cvt.getDst()));
  else
    return raiseMove(op);
  return success();
}

LogicalResult CoreRaiser::raiseMove(Operation *op) {
  if (!isa<pto::TMovOp, pto::TExtractOp, pto::TFillPadOp, pto::TTransOp,
           pto::TConcatOp>(op))
    return raiseIndexing(op);
  Value src = op->getOperand(0), dst = op->getOperands().back();
  RankedTensorType type = tensorType(dst);
  Area area = valid(dst), from = valid(src);
  Value tile = read(src);
  if (auto extract = dyn_cast<pto::TExtractOp>(op)) {
    tile = index.fold<ExtractOp>(typeOf(tile).clone(type.getShape()), tile,
                                 scalar(extract.getRow()),
                                 scalar(extract.getCol()), false);
  } else if (isa<pto::TTransOp>(op)) {
    tile = index.fold<TransposeOp>(tile);
    area = {from.cols, from.rows};
  }
  tile = resize(tile, type.getShape());
  if (pto::elementBytes(elementOf(src)) != pto::elementBytes(elementOf(dst)))
    tile = convert(tile, elementOf(src), elementOf(dst));
  else if (tile.getType() != type)
    tile = index.fold<arith::BitcastOp>(type, tile);

  if (isa<pto::TFillPadOp>(op)) {
    auto pad = static_cast<pto::Pad>(pto::tileType(dst).getSpec().pad);
    Attribute value = pad == pto::Pad::Zero
                          ? number(elementOf(dst), 0)
                          : extreme(elementOf(dst), pad == pto::Pad::Max);
    tile = index.fold<MaskOp>(tile, from.rows, from.cols, fill(type, value));
    area = {index.constant(type.getDimSize(0)),
            index.constant(type.getDimSize(1))};
  } else if (auto concat = dyn_cast<pto::TConcatOp>(op)) {
    Value zero = index.constant(0);
    Value right = index.fold<ExtractOp>(type, read(concat.getRhs()), zero,
                                        index.sub(zero, from.cols), true);
    tile = index.fold<MaskOp>(tile, area.rows, from.cols, right);
    area.cols = index.add(from.cols, valid(concat.getRhs()).cols);
  }
  write(op, tile, area);
  return success();
}

LogicalResult CoreRaiser::raiseIndexing(Operation *op) {
  auto position = [&](Value handle, Value offset) {
    return unflatten(index, handle, scalar(offset),
                     [&](int64_t value) { return index.constant(value); });
  };
  Value one = index.constant(1);
  if (auto get = dyn_cast<pto::TGetValOp>(op)) {
    auto [row, col] = position(get.getSrc(), get.getOffset());
    Value tile = read(get.getSrc());
    tile = index.fold<ExtractOp>(typeOf(tile).clone({1, 1}), tile, row, col,
                                 false);
    scalars.map(get.getValue(),
                index.fold<ItemOp>(signless(get.getType()), tile));
  } else if (auto set = dyn_cast<pto::TSetValOp>(op)) {
    auto [row, col] = position(set.getDst(), set.getOffset());
    write(op,
          index.fold<SplatOp>(tensorType(set.getDst()), scalar(set.getValue())),
          {one, one, row, col});
  } else if (auto sequence = dyn_cast<pto::TCIOp>(op)) {
    RankedTensorType type = tensorType(sequence.getDst());
    Value start =
        index.fold<SplatOp>(type, convert(scalar(sequence.getStart()),
                                          sequence.getStart().getType(),
                                          elementOf(sequence.getDst())));
    Value steps = IotaOp::create(builder, index.loc, type, 1);
    write(op,
          sequence.getDescending().value_or(false) ? index.sub(start, steps)
                                                   : index.add(start, steps),
          {one, valid(sequence.getDst()).cols});
  } else if (auto gather = dyn_cast<pto::TGatherOp>(op)) {
    RankedTensorType type = tensorType(gather.getDst());
    Value offsets =
        convert(readAs(gather.getIndices(), type.getShape()),
                elementOf(gather.getIndices()), builder.getI32Type());
    auto [rows, cols] =
        unflatten(index, gather.getSrc(), offsets, [&](int64_t value) {
          return fill(typeOf(offsets),
                      builder.getI32IntegerAttr(static_cast<int>(value)));
        });
    write(op,
          GatherOp::create(builder, index.loc, type, read(gather.getSrc()),
                           rows, cols),
          valid(gather.getDst()));
  } else {
    return unsupported(op);
  }
  return success();
}

} // namespace tilewright::raising
