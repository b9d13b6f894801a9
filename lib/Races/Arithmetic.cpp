//===- Arithmetic.cpp - Computes on registers, through the CPU target -----===//

#include "Arithmetic.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/TypeUtilities.h"

namespace tilewright::races {

using namespace tile;

Arithmetic::Compiled Arithmetic::compile(Location loc, ArrayRef<Input> inputs,
                                         Build build) {
  OpBuilder builder(loc.getContext());
  Compiled entry;
  entry.function =
      func::FuncOp::create(loc, "routine", builder.getFunctionType({}, {}));
  Block *body = entry.function->addEntryBlock();
  builder.setInsertionPointToStart(body);
  IndexBuilder index{builder, loc};
  // A new parameter, and the window of it that has one element in each word.
  auto window = [&](RankedTensorType type) -> std::array<Value, 6> {
    Type element = type.getElementType();
    int64_t stride = int64_t(sizeof(uint64_t)) / exec::Element(element).bytes();
    return {body->addArgument(PtrType::get(loc.getContext(), element), loc),
            index.constant(0),
            index.constant(stride * type.getDimSize(1)),
            index.constant(stride),
            index.constant(type.getDimSize(0)),
            index.constant(type.getDimSize(1))};
  };
  SmallVector<Value> tiles;
  for (const Input &input : inputs) {
    auto [base, offset, down, across, rows, cols] = window(input.type);
    tiles.push_back(LoadOp::create(builder, loc, input.type, base, offset, down,
                                   across, rows, cols));
  }
  for (Value result : build(builder, tiles)) {
    auto [base, offset, down, across, rows, cols] = window(typeOf(result));
    StoreOp::create(builder, loc, base, offset, down, across, rows, cols,
                    result);
    entry.resultSizes.push_back(typeOf(result).getNumElements());
  }
  func::ReturnOp::create(builder, loc);
  entry.function->setType(
      builder.getFunctionType(body->getArgumentTypes(), {}));
  entry.routine = cpu::Routine::translate(*entry.function, /*checked=*/false);
  return entry;
}

FailureOr<SmallVector<Words, 1>>
Arithmetic::compute(Operation *op, ArrayRef<Input> inputs, Build build) {
  auto [found, isNew] = compiled.try_emplace({op, inputs[0].words.size()});
  if (isNew)
    found->second = compile(op->getLoc(), inputs, build);
  const Compiled &entry = found->second;
  if (!entry.routine)
    return failure();

  SmallVector<Words, 1> results;
  for (int64_t size : entry.resultSizes)
    results.emplace_back(size);
  SmallVector<exec::Argument, 4> arguments;
  auto pass = [&](ArrayRef<uint64_t> words) {
    exec::Argument &argument = arguments.emplace_back();
    argument.data =
        reinterpret_cast<std::byte *>(const_cast<uint64_t *>(words.data()));
    argument.bytes = std::ssize(words) * int64_t(sizeof(uint64_t));
  };
  for (const Input &input : inputs)
    pass(input.words);
  llvm::for_each(results, pass);
  if (entry.routine->run(1, 1, arguments, [] { return false; }))
    return op->emitOpError("has operands whose layouts do not go together");
  return results;
}

FailureOr<SmallVector<Words, 1>>
Arithmetic::applyToEach(Operation *op, ArrayRef<ArrayRef<uint64_t>> operands) {
  SmallVector<Input, 3> inputs;
  for (auto [operand, words] : llvm::zip(op->getOperands(), operands))
    inputs.push_back(Input::row(getElementTypeOrSelf(operand), words));
  return compute(op, inputs, [&](OpBuilder &builder, ValueRange tiles) {
    Operation *copy = builder.clone(*op);
    copy->setOperands(tiles);
    for (Value result : copy->getResults())
      result.setType(inputs[0].type.clone(getElementTypeOrSelf(result)));
    return SmallVector<Value>(copy->getResults());
  });
}

} // namespace tilewright::races
