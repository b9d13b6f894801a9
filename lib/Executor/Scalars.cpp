//===- Scalars.cpp - Structs, addresses and other scalar ops --------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/AggregateOps.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/DebugOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {
namespace {

using namespace pto;

int64_t countScalars(Type type) {
  auto aggregate = dyn_cast<StructType>(type);
  if (!aggregate)
    return 1;
  int64_t count = 0;
  for (Type field : aggregate.getFields())
    count += countScalars(field);
  return count;
}

/// How many scalars come before the one at `path`.
int64_t positionOf(Type type, ArrayRef<int64_t> path) {
  int64_t position = 0;
  for (int64_t index : path) {
    ArrayRef<Type> fields = cast<StructType>(type).getFields();
    for (Type before : fields.take_front(index))
      position += countScalars(before);
    type = fields[index];
  }
  return position;
}

} // namespace

Progress Core::castAddress(Value from, Value to) {
  int64_t address =
      isa<PtrType>(from.getType()) ? addressOf(from) : env.integer(from);
  auto type = dyn_cast<PtrType>(to.getType());
  if (!type) {
    env[to] = Element(to.getType()).fit({address});
    return Progress::Done;
  }
  std::optional<size_t> argument = block.run.addresses.find(address);
  if (type.getSpace() != AddressSpace::GM || !argument)
    return fail("has an address that does not come from a pointer argument");
  int64_t offset = address - block.run.addresses.of(*argument).begin;
  int64_t size = elementBytes(type.getElementType());
  if (!size || offset % size)
    return fail("has an address that is not aligned to its elements");
  env[to] = GlobalRef{*argument, offset / size, {}, {}};
  return Progress::Done;
}

Progress Core::runScalar(Operation *op) {
  auto declare = [&](int64_t size) {
    env[op->getResult(0)] = std::make_shared<std::vector<Number>>(size);
    return Progress::Done;
  };
  // A get has a result; a set has the value as its last operand.
  auto access = [&](int64_t position) {
    std::vector<Number> &scalars = *env.get<LocalArray>(op->getOperand(0));
    if (position < 0 || position >= std::ssize(scalars))
      return fail("is out of bounds: it takes element " + Twine(position) +
                  " of " + Twine(scalars.size()));
    if (op->getNumResults())
      env[op->getResult(0)] = scalars[position];
    else
      scalars[position] = env.get<Number>(op->getOperands().back());
    return Progress::Done;
  };
  auto give = [&](ArrayRef<int64_t> numbers) {
    for (auto [result, number] : llvm::zip(op->getResults(), numbers))
      env[result] = Number{number};
    return Progress::Done;
  };
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](DeclareStructOp made) {
        return declare(countScalars(made.getType()));
      })
      .Case([&](DeclareEventIdArrayOp made) {
        return declare(made.getType().getSize());
      })
      .Case<StructGetOp, StructSetOp>([&](auto field) {
        return access(
            positionOf(field.getAggregate().getType(), field.getPath()));
      })
      .Case<EventIdArrayGetOp, EventIdArraySetOp>(
          [&](auto element) { return access(env.integer(element.getIndex())); })
      .Case<GetValidShapeOp, TileValidRowsOp>([&](auto query) {
        return give({ref(query.getTile()).rows, ref(query.getTile()).cols});
      })
      .Case([&](TileValidColsOp query) {
        return give({ref(query.getTile()).cols});
      })
      .Case<PtrToIntOp, IntToPtrOp, CastPtrOp>([&](auto) {
        return castAddress(op->getOperand(0), op->getResult(0));
      })
      // There is no cache to get round.
      .Case([&](GetL2CacheOffsetOp) { return give({0}); })
      .Case([&](TrapOp) { return fail("stops the kernel"); })
      .Case<SetQuantScalarOp, SetQuantVectorOp>([&](auto set) {
        quantScales[set.getId()] = env[set.getScale()];
        return Progress::Done;
      })
      .Case<PrintOp, TPrintOp>([](auto) { return Progress::Done; })
      .Case([&](arith::ConstantOp constant) {
        return isa<VectorType>(constant.getType()) ? Progress::Done
                                                   : runCommunication(op);
      })
      .Default([&](Operation *) { return runCommunication(op); });
}

} // namespace tilewright::exec
