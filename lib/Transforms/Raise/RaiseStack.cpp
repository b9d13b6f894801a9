//===- RaiseStack.cpp - Arrays and structs of scalars ---------------------===//
//
// An array is a variable that holds a tile of one row. Each scalar of a struct
// is a variable by itself.
//
//===----------------------------------------------------------------------===//

#include "CoreRaiser.h"
#include "tilewright/Dialect/PTO/AggregateOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

/// Appends the types of the scalars in `type`, in order.
void flatten(Type type, SmallVectorImpl<Type> &scalars) {
  auto aggregate = dyn_cast<StructType>(type);
  if (!aggregate)
    return scalars.push_back(raisedType(type));
  for (Type field : aggregate.getFields())
    flatten(field, scalars);
}

/// How many scalars come before the one at `path`.
size_t positionOf(Type type, ArrayRef<int64_t> path) {
  SmallVector<Type> before;
  for (int64_t index : path) {
    ArrayRef<Type> fields = cast<StructType>(type).getFields();
    for (Type field : fields.take_front(index))
      flatten(field, before);
    type = fields[index];
  }
  return before.size();
}

} // namespace

bool CoreRaiser::raiseStack(Operation *op) {
  auto declare = [&](Value initial) {
    Variable variable = variables.declare(initial.getType());
    stack[op->getResult(0)].push_back(variable);
    variables.write(variable, initial);
  };
  // A get has a result; a set has the value as its last operand.
  auto access = [&](Value position) {
    Variable variable = stack.at(op->getOperand(0))[0];
    Value row = variables.read(variable), one = make.constant(1);
    if (op->getNumResults()) {
      Value value = make.item(row, make.constant(0), position);
      Type type = op->getResult(0).getType();
      return scalars.map(op->getResult(0),
                         type.isIndex() ? make.toInteger(value, type) : value);
    }
    Value value = scalar(op->getOperands().back());
    value = value.getType().isIndex() ? make.spread(row, value)
                                      : make.splat(shapeOf(row), value);
    value = make.mask(row, {one, position}, value);
    variables.write(variable,
                    make.mask(value, {one, make.add(position, one)}, row));
  };
  auto declareArray = [&](int64_t size, Type element) {
    declare(make.fill({1, size},
                      element.isIndex() ? builder.getI64Type() : element, 0));
  };
  auto field = [&](auto use) {
    return stack.at(use.getAggregate())[positionOf(use.getAggregate().getType(),
                                                   use.getPath())];
  };
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](DeclareLocalArrayOp array) {
        declareArray(ShapedType::getNumElements(array.getType().getShape()),
                     array.getType().getElementType());
      })
      .Case([&](DeclareEventIdArrayOp array) {
        declareArray(array.getType().getSize(), builder.getIndexType());
      })
      .Case<LocalArrayGetOp, LocalArraySetOp>([&](auto use) {
        Value position = make.constant(0);
        for (auto [index, extent] :
             llvm::zip(use.getIndices(), use.getArray().getType().getShape()))
          position = make.add(make.mul(position, extent), scalar(index));
        access(position);
      })
      .Case<EventIdArrayGetOp, EventIdArraySetOp>(
          [&](auto use) { access(scalar(use.getIndex())); })
      .Case([&](DeclareStructOp made) {
        SmallVector<Type> types;
        flatten(made.getType(), types);
        for (Type type : types)
          declare(variables.undefined(type));
      })
      .Case([&](StructGetOp get) {
        scalars.map(get.getValue(), variables.read(field(get)));
      })
      .Case([&](StructSetOp set) {
        variables.write(field(set), scalar(set.getValue()));
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::raising
