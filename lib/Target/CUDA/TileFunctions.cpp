//===- TileFunctions.cpp - Elementwise ops that take a whole tile ---------===//
//
// These work on pairs of elements, or share one branch among all, and so are
// faster than an expression for each element.
//
//===----------------------------------------------------------------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "SharedRuns.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace tilewright::cuda {

using namespace tile;

/// What a splat or a broadcast repeats, or else the tile itself.
static Value unspread(Value tile) {
  while (isa_and_present<BroadcastOp, SplatOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return tile;
}

/// The function of the prelude that does the op on a whole tile, if any.
static StringRef wholeTileFunction(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
      !isTile(op->getResult(0)) || !isTile(op->getOperand(0)))
    return {};
  Type from = typeOf(op->getOperand(0)).getElementType(),
       to = typeOf(op->getResult(0)).getElementType();
  bool hasPairs = layoutOf(op->getResult(0)).getCols().run % 2 == 0;
  auto convert = dyn_cast<ConvertOp>(op);
  if (convert && convert.getRounding() == RoundingMode::NearestEven &&
      hasPairs && from.isF32() && (to.isF16() || to.isBF16()))
    return "narrowPairs";
  if (isa<arith::ExtFOp>(op) && hasPairs && from.isBF16() && to.isF32())
    return "widenPairs";
  if (isa<arith::ExtFOp>(op) && hasPairs && isa<Float8E4M3FNType>(from) &&
      to.isF32())
    return "widenQuarters";
  if (isa<math::SinOp, math::CosOp>(op) && to.isF32())
    return isa<math::SinOp>(op) ? "wave<false>" : "wave<true>";
  if (auto division = dyn_cast<arith::DivFOp>(op);
      division && to.isF32() &&
      !bitEnumContainsAny(division.getFastmath(), arith::FastMathFlags::afn))
    return "quotients";
  return isa<MaskOp>(op) ? "mask" : "";
}

StringRef broadcastIndex(Value source) {
  if (!isTile(source))
    return "";
  bool hasRows = typeOf(source).getDimSize(0) != 1,
       hasCols = typeOf(source).getDimSize(1) != 1;
  return hasRows ? (hasCols ? "(i, j)" : "(i, 0)")
                 : (hasCols ? "(0, j)" : "(0, 0)");
}

/// The bytes that a tile of floats was converted from, or null.
static Value bytesBehind(Value wide) {
  Operation *op = wide.getDefiningOp();
  return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op) &&
                 getElementTypeOrSelf(op->getOperand(0)).isInteger(8)
             ? op->getOperand(0)
             : Value();
}

/// Whether the two columns of each pair are known to hold the same byte.
static bool isDoubled(Value bytes) {
  auto read = bytes.getDefiningOp<ReadSharedOp>();
  return read && runOf(read).repeats > 1;
}

/// `x`, if `tile` is `x op number`.
template <typename Op>
static Value operandBeside(Value tile, uint64_t number) {
  auto op = tile.getDefiningOp<Op>();
  APInt right;
  return op && matchPattern(unspread(op.getRhs()), m_ConstantInt(&right)) &&
                 right == number
             ? op.getLhs()
             : Value();
}

/// `result` is rounded from f32. If that was converted from bytes, or is one
/// half of each less a zero point, this converts the bytes.
bool KernelWriter::writeFromBytes(Value result) {
  Value wide = result.getDefiningOp()->getOperand(0);
  double eighths = 0;
  APFloat zero(0.0F);
  if (auto difference = wide.getDefiningOp<arith::SubFOp>();
      difference &&
      matchPattern(unspread(difference.getRhs()), m_ConstantFloat(&zero))) {
    // Every type of float holds a byte exactly.
    wide = difference.getLhs();
    while (isa_and_present<arith::ExtFOp, ConvertOp>(wide.getDefiningOp()) &&
           elementBits(wide.getDefiningOp()->getOperand(0)) >= 16 &&
           isa<FloatType>(getElementTypeOrSelf(wide)))
      wide = wide.getDefiningOp()->getOperand(0);
    eighths = 8 * zero.convertToDouble();
  }
  Value bytes = bytesBehind(wide);
  if (!bytes || eighths != std::clamp(std::round(eighths), 0.0, 128.0))
    return false;
  auto call = [&](StringRef callee, const std::string &arguments) {
    line("{0} {1};", type(result), name(result));
    line("tw::{0}({1}{2});", callee, name(result), arguments);
    return true;
  };
  if (auto select = bytes.getDefiningOp<arith::SelectOp>())
    for (bool high : {false, true})
      if (Value packed =
              operandBeside<arith::ShRUIOp>(select->getOperand(2 - high), 4);
          packed && packed == operandBeside<arith::AndIOp>(
                                  select->getOperand(1 + high), 15))
        return call(isDoubled(packed) ? "nibblesToPairs<2>"
                                      : "nibblesToPairs<1>",
                    llvm::formatv("{0}, {1}, {2}",
                                  list({packed, select.getCondition()}), high,
                                  static_cast<int>(eighths)));
  return eighths == 0 &&
         call(wide.getDefiningOp<arith::SIToFPOp>() ? "bytesToPairs<true>"
                                                    : "bytesToPairs<false>",
              list(bytes));
}

/// `result` is rounded from f32. If that came from one op on tiles of its own
/// type, this does the op on those, and nvcc drops the conversions.
bool KernelWriter::writePairOp(Value result) {
  Operation *wide = result.getDefiningOp()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                       arith::NegFOp>(wide))
    return false;
  auto narrow = cast<FloatType>(typeOf(result).getElementType());
  SmallVector<std::string, 2> sources;
  for (Value operand : wide->getOperands()) {
    operand = unspread(operand);
    auto widening = operand.getDefiningOp<arith::ExtFOp>();
    FloatAttr number;
    if (widening && getElementTypeOrSelf(widening.getIn()) == narrow)
      sources.push_back(name(widening.getIn()) +
                        broadcastIndex(widening.getIn()).str());
    else if (matchPattern(operand, m_Constant(&number)) &&
             FloatAttr::get(narrow, number.getValueAsDouble())
                     .getValueAsDouble() == number.getValueAsDouble())
      sources.push_back(
          constant(FloatAttr::get(narrow, number.getValueAsDouble())));
    else
      return false;
  }
  if (sources.size() == 1)
    sources.push_back(constant(FloatAttr::get(narrow, -1.0)));
  const std::string &stem = name(result);
  line("{0} {1}, {1}a, {1}b;", type(result), stem);
  for (auto [suffix, source] : llvm::zip(StringRef("ab"), sources))
    line("TW_EACH({0}) {1}{2}(i, j) = {3};", type(result), stem, suffix,
         source);
  line("tw::onPairs<tw::PairOp::{0}>({1}, {1}a, {1}b);",
       isa<arith::AddFOp>(wide)   ? "add"
       : isa<arith::SubFOp>(wide) ? "subtract"
                                  : "multiply",
       stem);
  return true;
}

bool KernelWriter::writeWholeTileOp(Operation *op) {
  StringRef callee = wholeTileFunction(op);
  if (callee.empty())
    return false;
  if (callee == "narrowPairs" &&
      (writeFromBytes(op->getResult(0)) || writePairOp(op->getResult(0))))
    return true;
  const std::string &result = name(op->getResult(0));
  line("{0} {1};", type(op->getResult(0)), result);
  line("tw::{0}({1}{2});", callee, result, list(op->getOperands()));
  return true;
}

} // namespace tilewright::cuda
