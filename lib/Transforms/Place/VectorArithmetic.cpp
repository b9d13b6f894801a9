//===- VectorArithmetic.cpp - The vector cores' elementwise ops -----------===//

#include "VectorWriter.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::placing {

using namespace tile;

namespace {

/// The name of Ascend's op, after its `t`.
StringRef stemOf(Operation *op) {
  return llvm::StringSwitch<StringRef>(op->getName().stripDialect())
      .Cases({"addf", "addi"}, "add")
      .Cases({"subf", "subi"}, "sub")
      .Cases({"mulf", "muli"}, "mul")
      .Cases({"divf", "divsi"}, "div")
      .Cases({"maximumf", "maxsi"}, "max")
      .Cases({"minimumf", "minsi"}, "min")
      .Cases({"remf", "remsi"}, "fmod")
      .Cases({"absf", "absi"}, "abs")
      .Cases({"powf", "ipowi"}, "pow")
      .Case("andi", "and")
      .Case("ori", "or")
      .Case("xori", "xor")
      .Case("shli", "shl")
      .Case("shrsi", "shr")
      .Case("negf", "neg")
      .Cases({"exp", "log", "sqrt", "rsqrt"}, op->getName().stripDialect())
      .Default("");
}

std::optional<pto::RoundMode> roundingOf(Operation *op) {
  using enum pto::RoundMode;
  return llvm::TypeSwitch<Operation *, std::optional<pto::RoundMode>>(op)
      .Case([](math::RoundEvenOp) { return Rint; })
      .Case([](math::RoundOp) { return Round; })
      .Case([](math::FloorOp) { return Floor; })
      .Case([](math::CeilOp) { return Ceil; })
      .Case([](math::TruncOp) { return Trunc; })
      .Default(std::nullopt);
}

std::optional<pto::CmpMode> modeOf(Operation *op) {
  StringRef predicate;
  if (auto reals = dyn_cast_or_null<arith::CmpFOp>(op))
    predicate = stringifyEnum(reals.getPredicate());
  if (auto integers = dyn_cast_or_null<arith::CmpIOp>(op))
    predicate = stringifyEnum(integers.getPredicate());
  if (predicate == "une" || predicate.starts_with("s") ||
      (predicate.starts_with("o") && predicate != "one"))
    predicate = predicate.drop_front();
  return pto::symbolizeCmpMode(predicate);
}

/// Asks for high precision, unless the op allows the fast form.
void keepPrecision(Operation *op, Operation *made) {
  auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
  if (!fast ||
      fast.getFastMathFlagsAttr().getValue() == arith::FastMathFlags::afn)
    return;
  llvm::TypeSwitch<Operation *>(made)
      .Case<pto::TExpOp, pto::TLogOp, pto::TSqrtOp, pto::TRsqrtOp, pto::TDivOp,
            pto::TDivSOp, pto::TRowExpandDivOp, pto::TColExpandDivOp>(
          [](auto each) { each.setPrecisionType(pto::Precision::High); });
}

} // namespace

/// An operand that is a splat or a broadcast need not be made, if it is last.
void VectorWriter::combine(Operation *op, StringRef name) {
  Value result = op->getResult(0), a = op->getOperand(0), b = op->getOperand(1);
  auto isRepeated = [](Value each) {
    return isa_and_nonnull<SplatOp, BroadcastOp>(each.getDefiningOp());
  };
  if (isRepeated(a) && !b.getDefiningOp<SplatOp>() &&
      (op->hasTrait<OpTrait::IsCommutative>()))
    std::swap(a, b);
  auto finish = [&](const Twine &mnemonic, Value left, Value right) {
    mapping.map(result, make(result));
    keepPrecision(op, make(mnemonic, {left, right, mapping.lookup(result)}));
  };
  Value left = read(a);
  if (auto splat = b.getDefiningOp<SplatOp>())
    return finish("t" + name + "s", left, scalar(splat.getScalar()));
  if (auto spread = b.getDefiningOp<BroadcastOp>();
      spread &&
      llvm::is_contained({"add", "sub", "mul", "div", "max", "min"}, name)) {
    Value source = spread.getSource();
    bool isLine = llvm::is_contained(typeOf(b).getShape(), 1);
    if (isColumn(source) || (isLine && typeOf(source).getNumElements() == 1))
      return finish("trowexpand" + name, left, asColumn(read(source)));
    if (typeOf(source).getDimSize(1) > 1)
      return finish("tcolexpand" + name, left, read(source));
  }
  finish("t" + name, left, read(b));
}

LogicalResult VectorWriter::convert(ConvertOp op) {
  auto withSign = [&](Value handle, bool isUnsigned) -> Value {
    pto::TileSpec spec = pto::tileType(handle).getSpec();
    if (!isUnsigned)
      return handle;
    spec.elementType = builder.getIntegerType(
        spec.elementType.getIntOrFloatBitWidth(), /*isSigned=*/false);
    return pto::BitcastOp::create(builder, index.loc,
                                  pto::TileBufType::get(op.getContext(), spec),
                                  handle);
  };
  if (op->hasOneUse())
    if (auto user = dyn_cast<StoreOp>(*op->user_begin());
        user && division.sumsOf(user))
      return success();
  Value from = withSign(read(op.getSource()), op.getFromUnsigned());
  Value dst = make(op);
  auto made = cast<pto::TCvtOp>(
      make("tcvt", {from, withSign(dst, op.getToUnsigned())}));
  using enum pto::RoundMode;
  made.setRmode(std::array{Rint, Round, Floor, Ceil, Trunc,
                           Odd}[static_cast<size_t>(op.getRounding())]);
  if (op.getSaturate())
    made.setSatmode(pto::SaturationMode::On);
  mapping.map(op.getResult(), dst);
  return success();
}

LogicalResult VectorWriter::select(arith::SelectOp op) {
  Value yes = op.getTrueValue(), no = op.getFalseValue(), dst = make(op);
  mapping.map(op.getResult(), dst);
  if (!isTile(op.getCondition())) {
    when(
        scalar(op.getCondition()), [&] { fillCarrier(dst, yes); },
        [&] { fillCarrier(dst, no); });
    return success();
  }
  Operation *test = op.getCondition().getDefiningOp();
  std::optional<pto::CmpMode> mode = modeOf(test);
  if (!mode)
    return refuse(op, "its condition is no comparison of signed numbers");
  auto last = [&](Value tile) {
    auto splat = tile.getDefiningOp<SplatOp>();
    return splat ? scalar(splat.getScalar()) : read(tile);
  };
  Value left = read(test->getOperand(0)), right = last(test->getOperand(1));
  pto::TileSpec spec = pto::tileType(dst).getSpec();
  Value flags = allocate(
      specOf({spec.validRows, llvm::divideCeilSigned(spec.validCols, CHAR_BIT)},
             builder.getIntegerType(CHAR_BIT, /*isSigned=*/false)));
  make(pto::isTile(right) ? "tcmp" : "tcmps", {left, right, flags},
       builder.getNamedAttr("cmpMode",
                            pto::CmpModeAttr::get(op.getContext(), *mode)));
  left = read(yes), right = last(no);
  make(pto::isTile(right) ? "tsel" : "tsels", {flags, left, right, dst});
  return success();
}

LogicalResult VectorWriter::compute(Operation *op) {
  if (auto each = dyn_cast<ConvertOp>(op))
    return convert(each);
  if (auto each = dyn_cast<arith::SelectOp>(op))
    return select(each);
  StringRef name = stemOf(op);
  std::optional<pto::RoundMode> rounding = roundingOf(op);
  if (name.empty() && !rounding)
    return refuse(op, "open tiles have no lowering of " +
                          op->getName().getStringRef());
  if (op->getNumOperands() == 2)
    return combine(op, name), success();
  Value source = read(op->getOperand(0)), dst = make(op->getResult(0));
  mapping.map(op->getResult(0), dst);
  if (rounding)
    cast<pto::TCvtOp>(make("tcvt", {source, dst})).setRmode(rounding);
  else
    keepPrecision(op, make("t" + name, {source, dst}));
  return success();
}

} // namespace tilewright::placing
