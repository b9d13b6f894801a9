//===- Builder.cpp - Translating ops into steps ---------------------------===//

#include "Builder.h"

#include "mlir/IR/TypeUtilities.h"

namespace tilewright::cpu {

using namespace tile;

Kind kindOf(Type type) {
  type = getElementTypeOrSelf(type);
  if (isa<FloatType>(type))
    return type.isF16()                ? Kind::F16
           : type.isBF16()             ? Kind::BF16
           : type.isF32()              ? Kind::F32
           : type.isF64()              ? Kind::F64
           : isa<Float8E5M2Type>(type) ? Kind::E5M2
                                       : Kind::E4M3;
  return type.isInteger(1)    ? Kind::I1
         : type.isInteger(8)  ? Kind::I8
         : type.isInteger(16) ? Kind::I16
         : type.isInteger(32) ? Kind::I32
                              : Kind::I64;
}

Shape shapeOf(Value value) {
  if (!isTile(value))
    return {};
  return {typeOf(value).getDimSize(0), typeOf(value).getDimSize(1)};
}

Kind widened(Kind kind) {
  return isReal(kind) && widthOf(kind) < 4 ? Kind::F32
         : kind == Kind::I1                ? Kind::I8
                                           : kind;
}

exec::Element elementOf(Type type, bool isUnsigned) {
  type = getElementTypeOrSelf(type);
  if (isUnsigned && type.isIntOrIndex())
    type = IntegerType::get(type.getContext(),
                            type.isIndex() ? 64 : type.getIntOrFloatBitWidth(),
                            IntegerType::Unsigned);
  return exec::Element(type);
}

Shape Expression::shape() const {
  Shape shape;
  for (Operand input : inputs)
    shape = {std::max(shape.rows, input.shape.rows),
             std::max(shape.cols, input.shape.cols)};
  return shape;
}

bool Expression::spreadsPoison() const {
  using enum Function;
  return primitive && isReal(kind()) && isReal(inputs[0].kind) &&
         function != MaxNumber && function != MinNumber &&
         function != CopySign && function != Pow;
}

Shape Expression::defined(Frame &frame) const {
  Shape corner = kUnbounded;
  if (spreadsPoison())
    for (Operand input : inputs)
      corner = corner.within(frame.defined(input));
  return corner;
}

Views Expression::viewsFrom(Frame &frame, int64_t row, int64_t col) const {
  Views views;
  for (auto [view, input] : llvm::zip(views, inputs))
    view = frame.view(input).from(row, col);
  return views;
}

Shape Expression::writeTo(const View &out, Frame &frame, Shape extent,
                          int64_t row, int64_t col) const {
  Shape corner = defined(frame);
  extent = extent.within({corner.rows - row, corner.cols - col});
  if (extent.rows <= 0 || extent.cols <= 0)
    return corner;
  Views in = viewsFrom(frame, row, col);
  if (primitive)
    primitive->apply(out, in, extent);
  else
    copy(out, in[0], extent, inputs[0].width());
  return corner;
}

int64_t Expression::writeRunsTo(const View &out, Frame &frame,
                                Shape extent) const {
  Shape known = extent.within(defined(frame));
  int64_t sums = extent.cols / (kRun * kGroup) * kGroup,
          rest = extent.cols - sums * kRun;
  // One undefined term leaves its row's sum so.
  if (known.cols >= sums * kRun)
    primitive->sumRuns(out, viewsFrom(frame, 0, 0), {known.rows, sums});
  writeTo(out.from(0, sums), frame, {extent.rows, rest}, 0, sums * kRun);
  return sums + rest;
}

Builder::Builder(func::FuncOp function, bool checked) : checked(checked) {
  code.function = function;
  code.block = registers.create(Kind::I64, {});
  code.blocks = registers.create(Kind::I64, {});
  for (Value argument : function.getArguments()) {
    Parameter &parameter = code.parameters.emplace_back();
    parameter.operand = registers.create(kindOf(argument.getType()), {});
    if (!isa<PtrType>(argument.getType()))
      parameter.scalar.emplace(argument.getType());
    bind(argument, parameter.operand);
  }
}

Code Builder::finish() {
  flushWordOps();
  code.scratchBytes = registers.plan();
  code.homes = registers.takeHomes();
  return std::move(code);
}

void Builder::noteWrite(Value pointer) {
  auto given = dyn_cast<BlockArgument>(pointer);
  bool isKnown = given && given.getOwner()->getParentOp() == code.function;
  for (auto [index, parameter] : llvm::enumerate(code.parameters))
    parameter.isWritten |= !isKnown || index == given.getArgNumber();
}

void Builder::bind(Value value, const Expression &expression) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  bool isWanted = isa_and_nonnull<StoreOp>(user) ||
                  (expression.canChain() &&
                   isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                   arith::DivFOp>(user)) ||
                  (expression.isProduct() && user &&
                   (isa<ReduceOp>(user) || isPartOfReduction(user)));
  // A value that repeats is quicker to compute just once.
  bool waits = isWanted && user->getBlock() == value.getParentBlock() &&
               isTile(value) && expression.shape() == shapeOf(value);
  values.try_emplace(value, waits ? expression : evaluate(expression));
}

Operand Builder::constant(Kind kind, uint64_t bits) {
  return registers.createConstant(
      kind, {}, ArrayRef(reinterpret_cast<std::byte *>(&bits), widthOf(kind)));
}

Expression Builder::apply(Function function, ArrayRef<Expression> operands) {
  using enum Function;
  Kind kind = operands.back().kind();
  if (isChainable(function, kind))
    for (bool isLeft : {false, true})
      if (const Expression &inner = operands[!isLeft]; inner.canChain())
        return {findChain(*inner.function, function, isLeft, kind),
                {inner.inputs[0], inner.inputs[1], evaluate(operands[isLeft])}};
  bool isBitwise = llvm::is_contained({Select, And, Or, Xor}, function);
  Kind wide = isBitwise ? kind : widened(kind);
  Primitive primitive = findPrimitive(function, wide);
  Expression result(primitive,
                    llvm::map_to_vector<kMaxArity>(
                        operands,
                        [&](const Expression &operand) {
                          return evaluate(
                              wide == kind ? operand : convert(operand, wide));
                        }),
                    function);
  return result.kind() == wide ? convert(result, kind) : result;
}

Expression Builder::convert(Expression source, Kind to, bool isUnsigned) {
  while (source.kind() != to)
    source = {findConversion(source.kind(), to, isUnsigned), evaluate(source)};
  return source;
}

Operand Builder::evaluate(const Expression &expression) {
  SmallVector<Operand> used(expression.operands());
  if (!expression.primitive)
    return used[0];
  Operand result =
      registers.create(expression.kind(), expression.shape(), used);
  if (result.isWord()) {
    WordOp op{expression.primitive->single, result.id, {}};
    llvm::copy(llvm::map_range(used, [](Operand each) { return each.id; }),
               op.operands.begin());
    wordOps.push_back(op);
    return result;
  }
  used.push_back(result);
  emit(used, [=](Frame &frame) {
    frame.defined(result) =
        expression.writeTo(frame.view(result), frame, result.shape);
    return true;
  });
  return result;
}

void Builder::assign(Operand to, Operand from) {
  if (to.isWord())
    return wordOps.push_back(
        {[](uint64_t word, uint64_t, uint64_t) { return word; },
         to.id,
         {from.id}});
  emit({to, from}, [=](Frame &frame) {
    copy(frame.view(to), frame.view(from), to.shape, to.width());
    return true;
  });
}

void Builder::flushWordOps() {
  if (wordOps.empty())
    return;
  code.steps.emplace_back([ops = std::exchange(wordOps, {})](Frame &frame) {
    for (const auto &[function, result, in] : ops)
      frame.word(result) =
          function(frame.word(in[0]), frame.word(in[1]), frame.word(in[2]));
    return true;
  });
}

void Builder::emit(ArrayRef<Operand> used, Step step) {
  flushWordOps();
  registers.use(used);
  code.steps.push_back(std::move(step));
}

FailureOr<Steps> Builder::collect(function_ref<LogicalResult()> build) {
  flushWordOps();
  Steps outer = std::exchange(code.steps, {});
  if (failed(build()))
    return failure();
  flushWordOps();
  return std::exchange(code.steps, std::move(outer));
}

} // namespace tilewright::cpu
