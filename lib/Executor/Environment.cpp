//===- Environment.cpp - The values of a running function -----------------===//

#include "Environment.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace tilewright::exec {
namespace {

using namespace arith;
using Result = std::optional<Number>;

/// Far outside every buffer, and small enough to turn into bytes.
constexpr int64_t kFar = int64_t(1) << 56;

/// `base + a * b`, clamped so that a wild offset stays out of bounds.
int64_t advance(int64_t base, int64_t a, int64_t b) {
  __int128 sum = static_cast<__int128>(a) * b + base;
  return static_cast<int64_t>(std::clamp<__int128>(sum, -kFar, kFar));
}

APInt bitsOf(Value value, Number number) {
  Type type = value.getType();
  return APInt(64, number.integer)
      .sextOrTrunc(type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
}

Result evaluateIntegers(Operation *op, const APInt &a, const APInt &b) {
  using Bits = std::optional<APInt>;
  using llvm::APIntOps::RoundingSDiv;
  Bits bits =
      llvm::TypeSwitch<Operation *, Bits>(op)
          .Case([&](AddIOp) { return a + b; })
          .Case([&](MulIOp) { return a * b; })
          .Case([&](SubIOp) { return a - b; })
          .Case([&](MaxSIOp) { return llvm::APIntOps::smax(a, b); })
          .Case([&](MinSIOp) { return llvm::APIntOps::smin(a, b); })
          .Case([&](MaxUIOp) { return llvm::APIntOps::umax(a, b); })
          .Case([&](MinUIOp) { return llvm::APIntOps::umin(a, b); })
          .Case([&](DivSIOp) { return a.sdiv(b); })
          .Case([&](DivUIOp) { return a.udiv(b); })
          .Case([&](RemSIOp) { return a.srem(b); })
          .Case([&](RemUIOp) { return a.urem(b); })
          .Case([&](CeilDivSIOp) {
            return RoundingSDiv(a, b, APInt::Rounding::UP);
          })
          .Case([&](FloorDivSIOp) {
            return RoundingSDiv(a, b, APInt::Rounding::DOWN);
          })
          .Case([&](AndIOp) { return a & b; })
          .Case([&](OrIOp) { return a | b; })
          .Case([&](XOrIOp) { return a ^ b; })
          .Case([&](ShLIOp) { return a.shl(b); })
          .Case([&](ShRSIOp) { return a.ashr(b); })
          .Case([&](ShRUIOp) { return a.lshr(b); })
          .Case([&](CmpIOp compare) {
            return APInt(64, applyCmpPredicate(compare.getPredicate(), a, b));
          })
          .Default(std::nullopt);
  return bits ? Result({bits->getSExtValue()}) : std::nullopt;
}

Result evaluateReals(Operation *op, Number a, Number b) {
  auto apply = [&](ScalarFunction function) {
    return Element(op->getResult(0).getType()).apply(function, a, b);
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](AddFOp) { return apply(ScalarFunction::Add); })
      .Case([&](SubFOp) { return apply(ScalarFunction::Sub); })
      .Case([&](MulFOp) { return apply(ScalarFunction::Mul); })
      .Case([&](DivFOp) { return apply(ScalarFunction::Div); })
      .Case([&](MaximumFOp) { return apply(ScalarFunction::Max); })
      .Case([&](MinimumFOp) { return apply(ScalarFunction::Min); })
      .Case([&](MaxNumFOp) { return Number{0, std::fmax(a.real, b.real)}; })
      .Case([&](MinNumFOp) { return Number{0, std::fmin(a.real, b.real)}; })
      .Case([&](CmpFOp compare) {
        return Number{applyCmpPredicate(compare.getPredicate(), APFloat(a.real),
                                        APFloat(b.real))};
      })
      .Default(std::nullopt);
}

Result evaluateUnary(Operation *op, Number a) {
  Value operand = op->getOperand(0);
  Element from(operand.getType()), to(op->getResult(0).getType());
  auto zeroExtended = [&] {
    return Number{static_cast<int64_t>(bitsOf(operand, a).getZExtValue())};
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<IndexCastOp, ExtSIOp, TruncIOp>(
          [&](auto) { return Number{bitsOf(operand, a).getSExtValue()}; })
      .Case<IndexCastUIOp, ExtUIOp>([&](auto) { return zeroExtended(); })
      .Case<ExtFOp, TruncFOp>([&](auto) { return to.convertFrom(from, a); })
      .Case([&](SIToFPOp) {
        // As a signed number, true is -1.
        return Number{0,
                      static_cast<double>(bitsOf(operand, a).getSExtValue())};
      })
      .Case([&](UIToFPOp) {
        return Number{0,
                      static_cast<double>(bitsOf(operand, a).getZExtValue())};
      })
      .Case([&](FPToSIOp) {
        return to.convertFrom(from, a, Rounding::TowardZero);
      })
      .Case([&](NegFOp) { return Number{0, -a.real}; })
      .Case<arith::BitcastOp, UnrealizedConversionCastOp>([&](auto) -> Result {
        if (from.bytes() != to.bytes())
          return std::nullopt;
        std::array<std::byte, sizeof(int64_t)> bytes{};
        from.store(bytes.data(), a);
        return to.load(bytes.data());
      })
      .Default(std::nullopt);
}

Result evaluateConstant(Attribute value) {
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return Number{integer.getValue().sextOrTrunc(64).getSExtValue()};
  if (auto real = dyn_cast<FloatAttr>(value))
    return Number{0, real.getValueAsDouble()};
  return std::nullopt;
}

} // namespace

int64_t GlobalRef::rowOffset(int64_t row, bool column) const {
  if (shape.size() == 1)
    return advance(offset, row,
                   column ? strides[0] : advance(0, shape[0], strides[0]));
  // Leading dimensions of extent 1 are padding; the first real one has no end.
  size_t first = 0;
  while (first + 2 < shape.size() && shape[first] == 1)
    ++first;
  int64_t result = offset;
  for (size_t d = shape.size() - 2; d > first; --d) {
    int64_t extent = std::max<int64_t>(shape[d], 1);
    result = advance(result, row % extent, strides[d]);
    row /= extent;
  }
  return advance(result, row, strides[first]);
}

int64_t GlobalRef::colStride() const {
  return strides.empty() ? 1 : advance(0, strides.back(), 1);
}

Interval GlobalRef::span(int64_t rows, int64_t cols, bool column) const {
  if (rows <= 0 || cols <= 0)
    return {};
  Interval result = {kFar, -kFar};
  for (int64_t row = 0; row < rows;
       row += shape.size() > 2 ? 1 : std::max<int64_t>(rows - 1, 1)) {
    int64_t first = rowOffset(row, column);
    int64_t last = advance(first, cols - 1, colStride());
    result = {std::min({result.begin, first, last}),
              std::max({result.end, first + 1, last + 1})};
  }
  return result;
}

Interval GlobalRef::span() const {
  Interval result = {offset, offset + 1};
  for (auto [extent, stride] : llvm::zip(shape, strides)) {
    if (extent <= 0)
      return {};
    int64_t &side = stride < 0 ? result.begin : result.end;
    side = advance(side, extent - 1, stride);
  }
  return result;
}

int64_t GlobalRef::boxedOffset(int64_t row, int64_t col, pto::ViewLayout boxes,
                               int64_t perBlock) const {
  constexpr int64_t kBoxRows = 16, kScalesPerBoxRow = 2;
  bool isNZ = boxes == pto::ViewLayout::NZ;
  int64_t width = isNZ ? perBlock : kScalesPerBoxRow;
  // A view of five dimensions spells its boxes out. Any other has the shape of
  // the matrix, and its strides say only where that starts.
  bool isSpelled = shape.size() == 5;
  Rect view = isSpelled ? Rect() : inView;
  int64_t start = advance(offset, -view.col, colStride());
  if (shape.size() > 1)
    start = advance(start, -view.row, strides.end()[-2]);
  row += view.row;
  col += view.col;
  // The scales of a right operand are those of a left one, transposed.
  if (boxes == pto::ViewLayout::MxBNN) {
    std::swap(row, col);
    std::swap(view.rows, view.cols);
  }
  std::array<int64_t, 4> steps = {
      advance(0,
              isNZ ? llvm::divideCeilSigned(view.rows, kBoxRows)
                   : llvm::divideCeilSigned(view.cols, width),
              kBoxRows * width),
      kBoxRows * width, width, 1};
  if (isSpelled)
    llvm::copy(ArrayRef(strides).drop_front(), steps.begin());
  std::array indices = {row / kBoxRows, col / width, row % kBoxRows,
                        col % width};
  if (isNZ)
    std::swap(indices[0], indices[1]);
  for (auto [index, step] : llvm::zip(indices, steps))
    start = advance(start, index, step);
  return start;
}

Rect GlobalRef::moved(pto::TileBufType tile, int64_t rows, int64_t cols) const {
  auto [rowsPacked, colsPacked] = tile.getPacking();
  Rect rect = {0, 0, llvm::divideCeilSigned(rows, rowsPacked),
               llvm::divideCeilSigned(cols, colsPacked)};
  if (shape.size() == 2 && pto::runsAlongRows(tile.getSpec()))
    rect.rows = std::min(rect.rows, std::max<int64_t>(shape[0], 0));
  else if (shape.size() == 2)
    rect.cols = std::min(rect.cols, std::max<int64_t>(shape[1], 0));
  return rect;
}

std::optional<pto::ViewLayout> findBoxes(Operation *op,
                                         const GlobalRef &window) {
  using enum pto::ViewLayout;
  auto store = dyn_cast<pto::TStoreOp>(op);
  auto load = dyn_cast<pto::TLoadOp>(op);
  if (!store && !load)
    return std::nullopt;
  pto::ViewLayout layout = (load ? load.getLayout() : store.getLayout())
                               .value_or(window.layout.value_or(ND));
  if (layout == MxAND)
    return std::nullopt;
  // Other scales are in boxes, whatever the view says, unless they are one row.
  if (pto::TileBufType tile = load ? pto::tileType(load.getDst()) : nullptr;
      tile && pto::holdsScales(tile.getSpec())) {
    if (!pto::runsAlongRows(tile.getSpec()))
      return MxBNN;
    return tile.getRows() > 1 ? std::optional(MxAZZ) : std::nullopt;
  }
  return layout > DN ? std::optional(layout) : std::nullopt;
}

Environment::Environment(const pto::KernelCore &core, const Launch &launch,
                         int64_t block)
    : core(core), block(block), blocks(launch.blocks) {
  size_t position = 0;
  for (BlockArgument argument : this->core.function.getArguments()) {
    if (std::optional<pto::Identity> which = pto::getIdentity(argument))
      values[argument] = identity(*which);
    else if (isa<pto::PtrType>(argument.getType()))
      values[argument] = GlobalRef{position++, 0, {}, {}};
    else
      values[argument] =
          Element(argument.getType()).fit(launch.arguments[position++].scalar);
  }
}

Number Environment::identity(pto::Identity which) const {
  std::array<int64_t, 4> all = {block, blocks, core.subBlock, core.subBlocks};
  return {all[static_cast<size_t>(which)]};
}

int64_t Environment::integerOf(OpFoldResult given) {
  auto value = dyn_cast<Value>(given);
  return value ? integer(value) : *constantOf(given);
}

void Environment::assign(ValueRange to, ValueRange from) {
  SmallVector<RuntimeValue, 4> copies;
  for (Value value : from)
    copies.push_back(values[value]);
  for (auto [value, copy] : llvm::zip(to, copies))
    values[value] = std::move(copy);
}

Environment::Status Environment::evaluate(Operation *op) {
  if (op->getNumResults() != 1)
    return Status::NotPure;
  Value result = op->getResult(0);
  if (auto select = dyn_cast<SelectOp>(op);
      select && select.getCondition().getType().isInteger(1)) {
    assign(result, op->getOperand(integer(select.getCondition()) ? 1 : 2));
    return Status::Done;
  }
  if (isa<pto::MakeTensorViewOp, pto::PartitionViewOp, pto::AddPtrOp>(op)) {
    GlobalRef ref = get<GlobalRef>(op->getOperand(0));
    auto numbers = llvm::map_to_vector<4>(op->getOperands().drop_front(),
                                          [&](Value v) { return integer(v); });
    ArrayRef<int64_t> first = ArrayRef(numbers).take_front(numbers.size() / 2);
    ArrayRef<int64_t> second = ArrayRef(numbers).drop_front(first.size());
    // The last two of `all`, as a row and a column.
    auto lastTwo = [](ArrayRef<int64_t> all, int64_t otherwise) {
      return std::pair(all.size() > 1 ? advance(0, all.end()[-2], 1)
                                      : otherwise,
                       all.empty() ? otherwise : advance(0, all.back(), 1));
    };
    if (isa<pto::AddPtrOp>(op)) {
      ref.offset = advance(ref.offset, numbers[0], 1);
    } else if (auto make = dyn_cast<pto::MakeTensorViewOp>(op)) {
      ref.layout = make.getLayout();
      std::tie(ref.inView.rows, ref.inView.cols) = lastTwo(first, 1);
      ref.shape.assign(first);
      ref.strides.assign(second);
    } else {
      for (auto [offset, stride] : llvm::zip(first, ref.strides))
        ref.offset = advance(ref.offset, offset, stride);
      auto [row, col] = lastTwo(first, 0);
      ref.inView.row = advance(ref.inView.row, row, 1);
      ref.inView.col = advance(ref.inView.col, col, 1);
      ref.shape.assign(second);
    }
    values[result] = std::move(ref);
    return Status::Done;
  }

  if (isa<pto::GetViewDimOp, pto::GetViewStrideOp>(op)) {
    const GlobalRef &view = get<GlobalRef>(op->getOperand(0));
    auto dimension = static_cast<size_t>(integer(op->getOperand(1)));
    if (dimension >= view.shape.size())
      return Status::NotPure;
    Number number = {
        (isa<pto::GetViewDimOp>(op) ? view.shape : view.strides)[dimension]};
    values[result] = number;
    return Status::Done;
  }

  SmallVector<Number, 2> operands;
  for (Value operand : op->getOperands()) {
    if (!std::holds_alternative<Number>(values[operand]))
      return Status::NotPure;
    operands.push_back(get<Number>(operand));
  }
  Element element(result.getType());
  Result number;
  if (element.isOpaque())
    return Status::NotPure;
  if (auto constant = dyn_cast<ConstantOp>(op))
    number = evaluateConstant(constant.getValue());
  else if (std::optional<pto::Identity> which = pto::getIdentity(result))
    number = identity(*which);
  else if (operands.size() == 1)
    number = evaluateUnary(op, operands[0]);
  else if (operands.size() == 2 && !op->getOperand(0).getType().isIntOrIndex())
    number = evaluateReals(op, operands[0], operands[1]);
  else if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, FloorDivSIOp>(
               op) &&
           operands[1].integer == 0)
    return Status::DividesByZero;
  else if (operands.size() == 2)
    number = evaluateIntegers(op, bitsOf(op->getOperand(0), operands[0]),
                              bitsOf(op->getOperand(0), operands[1]));
  if (!number)
    return Status::NotPure;
  values[result] = element.fit(*number);
  return Status::Done;
}

} // namespace tilewright::exec
