//===- Cursor.cpp - A nest's values, at one position of a tile ------------===//

#include "Cursor.h"

#include "mlir/IR/Matchers.h"

namespace tilewright::graph {
namespace {

using namespace tile;
using arith::CmpIPredicate;

/// A tile's elements have a width.
Type elementFor(Type type) {
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

} // namespace

KernelBuilder::KernelBuilder(const Nest &nest)
    : nest(nest), levels(nest.levels()), space(nest.space) {
  OpBuilder builder(nest.loc.getContext());
  function =
      func::FuncOp::create(nest.loc, "kernel", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function->addEntryBlock());
  func::ReturnOp::create(builder, nest.loc);
}

Value KernelBuilder::parameter(Argument argument) {
  size_t position = llvm::find(arguments, argument) - arguments.begin();
  if (position == arguments.size()) {
    arguments.push_back(argument);
    const auto *buffer = std::get_if<unsigned>(&argument);
    Type type = buffer ? PtrType::get(nest.loc.getContext(),
                                      nest.buffers[*buffer].element)
                       : std::get<Value>(argument).getType();
    (void)function->insertArgument(position, type, {},
                                   UnknownLoc::get(type.getContext()));
  }
  return function->getArgument(position);
}

Cursor::Cursor(KernelBuilder &kernel, const OpBuilder &given,
               std::array<Axis, 2> axes, Style style)
    : builder(given), index{builder, kernel.nest.loc}, axes(std::move(axes)),
      style(style), kernel(kernel), nest(kernel.nest) {}

Cursor::Cursor(Cursor &outer, const OpBuilder &given,
               std::optional<unsigned> hoistedLevel)
    : Cursor(outer.kernel, given, outer.axes, outer.style) {
  this->outer = &outer;
  this->hoistedLevel = hoistedLevel;
  placed = outer.placed;
  starts = outer.starts;
  firsts = outer.firsts;
}

Index Cursor::steps(Variables variables) const {
  Index count = nest.space.volume(variables & ~axes[0].set() & ~axes[1].set());
  for (const Axis &axis : axes)
    if (axis.set() & variables)
      count = count * axis.step *
              kernel.space.divideUp(nest.space.extent(*axis.variable) +
                                        (axis.peeledTo ? axis.run - 1 : 0),
                                    axis.extent * axis.step);
  return count;
}

void Cursor::place(unsigned variable, Value start, Value isFirst) {
  placed |= only(variable);
  starts[variable] = start;
  firsts[variable] = isFirst;
}

void Cursor::moveTo(Variables variables, Value step) {
  // Neighbouring steps are neighbours in memory.
  SmallVector<Axis> digits;
  Variables others = variables & ~axes[0].set() & ~axes[1].set();
  for (const auto &[axis, after] :
       {std::pair(axes[1], others & style.beforeRows),
        std::pair(axes[0], others & ~style.beforeRows)}) {
    if (axis.set() & variables)
      digits.push_back(axis);
    SmallVector<unsigned> list = listOf(after);
    for (unsigned variable : llvm::reverse(list))
      digits.push_back({variable});
  }
  for (const Axis &axis : digits) {
    Value digit = step;
    if (&axis != &digits.back()) {
      Value count = scalar(steps(axis.set()));
      digit = index.fold<arith::RemUIOp>(step, count);
      step = index.fold<arith::DivUIOp>(step, count);
    }
    Value phases = index.constant(axis.step);
    Value start = index.add(index.mul(index.fold<arith::DivUIOp>(digit, phases),
                                      index.constant(axis.extent * axis.step)),
                            index.fold<arith::RemUIOp>(digit, phases));
    place(
        *axis.variable, start,
        index.fold<arith::CmpIOp>(CmpIPredicate::eq, digit, index.constant(0)));
  }
}

Value Cursor::shiftOf(const Axis &axis) const {
  return index.fold<arith::AndIOp>(scalar(*axis.peeledTo),
                                   index.constant(axis.run - 1));
}

void Cursor::peel(const Cursor &rows) {
  if (const Axis &axis = axes[1]; axis.peeledTo)
    starts[*axis.variable] =
        index.sub(starts[*axis.variable], rows.shiftOf(axis));
}

Variables Cursor::varying() const {
  return (axes[0].extent > 1 ? axes[0].set() : 0) |
         (axes[1].extent > 1 ? axes[1].set() : 0);
}

RankedTensorType Cursor::typeOf(Variables variables, Type element) const {
  return RankedTensorType::get({variables & axes[0].set() ? axes[0].extent : 1,
                                variables & axes[1].set() ? axes[1].extent : 1},
                               elementFor(element));
}

Value Cursor::splat(RankedTensorType type, TypedAttr value) {
  return SplatOp::create(builder, index.loc, type,
                         arith::ConstantOp::create(builder, index.loc, value));
}

Value Cursor::broadcast(Value tile, Variables variables) {
  RankedTensorType type = typeOf(variables, getElementTypeOrSelf(tile));
  if (auto same = tile.getDefiningOp<SplatOp>())
    return SplatOp::create(builder, index.loc, type, same.getScalar());
  return index.fold<BroadcastOp>(type, tile);
}

Value Cursor::divide(Value dividend, Value divisor, const Index &known) const {
  int64_t constant = known.constant().value_or(0);
  if (constant <= 0 || !llvm::isPowerOf2_64(constant))
    return index.fold<arith::FloorDivSIOp>(dividend, divisor);
  int64_t bits = llvm::Log2_64(constant);
  return index.fold<arith::ShRSIOp>(
      dividend, isTile(dividend)
                    ? index.splat(tile::typeOf(dividend).getShape(),
                                  index.builder.getI64IntegerAttr(bits))
                    : index.constant(bits));
}

Value Cursor::uniform(NodeId id) const {
  const Node &node = nest.nodes[id];
  auto operands = [&] {
    return llvm::map_to_vector(node.operands,
                               [&](NodeId each) { return uniform(each); });
  };
  if (auto found = uniforms.find(id); found != uniforms.end())
    return found->second;
  Value result;
  if (node.kind == Node::Constant) {
    result = arith::ConstantOp::create(index.builder, index.loc,
                                       cast<TypedAttr>(node.attribute));
  } else if (node.kind == Node::Position) {
    result = scalar(node.index);
  } else if (node.kind == Node::Load && node.guard.empty()) {
    result =
        LoadScalarOp::create(index.builder, index.loc, node.type,
                             kernel.parameter(node.buffer), scalar(node.index));
  } else if (node.kind == Node::Compute) {
    result =
        index.builder
            .create(index.loc, node.name->getIdentifier(), operands(),
                    node.type, cast<DictionaryAttr>(node.attribute).getValue())
            ->getResult(0);
  } else {
    result = index.fold<ItemOp>(elementFor(node.type), values.at(id));
    if (node.type.isIndex())
      result = index.fold<arith::IndexCastOp>(node.type, result);
  }
  return uniforms[id] = result;
}

Value Cursor::scalar(const Index &value) const {
  auto atomValue = [&](Atom atom) -> Value {
    if (atom.kind == Atom::Symbol)
      return kernel.parameter(nest.tensors->symbol(atom.number));
    if (atom.kind == Atom::Variable)
      return starts.at(atom.number);
    if (atom.kind == Atom::Quotient) {
      const Space::Quotient &quotient = kernel.space.quotient(atom);
      Value dividend = scalar(quotient.dividend);
      return divide(dividend, scalar(quotient.divisor), quotient.divisor);
    }
    if (style.prefersPadded)
      return uniform(nest.space.datum(atom).node);
    return index.fold<arith::IndexCastOp>(
        index.builder.getIndexType(),
        index.fold<ItemOp>(index.builder.getI64Type(),
                           values.at(nest.space.datum(atom).node)));
  };
  Value sum = index.constant(0);
  for (const Index::Term &term : value.terms()) {
    Value part = index.constant(term.coefficient);
    for (Atom atom : term.atoms)
      part = index.mul(atomValue(atom), part);
    sum = index.add(sum, part);
  }
  return sum;
}

Value Cursor::spread(const Index &value, Variables variables) {
  Type wide = builder.getI64Type();
  Variables own = nest.space.variablesOf(value);
  auto everywhere = [&](const Index &each, Variables over) -> Value {
    return SplatOp::create(builder, index.loc, typeOf(over, wide),
                           index.fold<arith::IndexCastOp>(wide, scalar(each)));
  };
  if (!(own & varying()))
    return everywhere(value, variables);
  if (std::optional<Grouped> grouped = groupedOf(value)) {
    Value offsets = index.fold<arith::ExtSIOp>(typeOf(axes[1].set(), wide),
                                               offsetsOf(*grouped));
    offsets = index.add(offsets, everywhere(grouped->start, axes[1].set()));
    return index.add(spread(grouped->rest, variables),
                     broadcast(offsets, variables));
  }
  // Each atom that moves is multiplied at its own extents.
  Index rest = value;
  Value sum;
  for (const Index::Term &term : value.terms())
    for (Atom atom : term.atoms) {
      Variables over = nest.space.variablesOf(atom);
      Index slope = rest.slope(atom);
      if (!(over & varying()) || slope == 0)
        continue;
      rest = rest - slope * atom;
      Value part;
      if (atom.kind == Atom::Datum) {
        part = get(nest.space.datum(atom).node);
      } else if (atom.kind == Atom::Quotient) {
        const Space::Quotient &quotient = nest.space.quotient(atom);
        part = spread(quotient.dividend, over);
        part = divide(part, spread(quotient.divisor, over), quotient.divisor);
      } else {
        unsigned axis = axes[1].variable == atom.number;
        part = index.fold<arith::ExtSIOp>(
            typeOf(over, wide),
            IotaOp::create(builder, index.loc,
                           typeOf(over, builder.getI32Type()), axis));
        part = index.mul(part, everywhere(axes[axis].step, over));
        part = index.add(part, everywhere(atom, over));
      }
      over |= nest.space.variablesOf(slope);
      part = broadcast(part, over);
      part = broadcast(index.mul(part, spread(slope, over)), own);
      sum = sum ? index.add(sum, part) : part;
    }
  return broadcast(index.add(sum, everywhere(rest, own)), variables);
}

/// If the values of each thread's run count up from a multiple of its length,
/// they are written as `start | offset`. The CUDA compiler then sees that such
/// as `value >> 2` is the same for neighbours, and computes what follows from
/// it once.
Value Cursor::position(const Index &value, Variables variables) {
  const Axis &cols = axes[1];
  if (!(cols.set() & varying()) || cols.step != 1 || !isLinear(value) ||
      value.slope(variableAtom(*cols.variable)) != 1)
    return spread(value, variables);
  Index col = variableAtom(*cols.variable);
  int64_t run = (value - col - cols.peeledTo.value_or(0))
                    .alignment(std::gcd(cols.run, cols.extent));
  if (run == 1)
    return spread(value, variables);
  RankedTensorType narrow = typeOf(cols.set(), builder.getI32Type()),
                   wide = typeOf(variables, builder.getI64Type());
  Value iota = IotaOp::create(builder, index.loc, narrow, 1);
  auto bitsOfIota = [&](int64_t mask) {
    Value bits = index.fold<arith::AndIOp>(
        iota, splat(narrow, builder.getI32IntegerAttr(mask)));
    return index.fold<arith::ExtSIOp>(wide, broadcast(bits, variables));
  };
  Value first = index.fold<SplatOp>(
      wide, index.fold<arith::IndexCastOp>(wide.getElementType(), scalar(col)));
  Value start = index.add(spread(value - col, variables), first);
  start = index.add(start, bitsOfIota(-run));
  start = index.fold<arith::AndIOp>(
      start, splat(wide, builder.getI64IntegerAttr(-run)));
  return index.fold<arith::OrIOp>(start, bitsOfIota(run - 1));
}

Value Cursor::both(Value a, Value b, Variables variables) {
  if (!a || !b)
    return a || b ? broadcast(a ? a : b, variables) : Value();
  a = broadcast(a, variables);
  return index.fold<arith::AndIOp>(a, broadcast(b, variables));
}

Value Cursor::holds(const Guard &guard, Variables variables) {
  Value all;
  for (const Bound &bound : guard) {
    Variables own = nest.space.variablesOf(bound.value);
    Value value = spread(bound.value, own);
    all = both(all,
               index.fold<arith::CmpIOp>(CmpIPredicate::ult, value,
                                         spread(bound.extent, own)),
               variables);
  }
  return all ? all
             : splat(typeOf(variables, builder.getI1Type()),
                     builder.getBoolAttr(true));
}

std::optional<Cursor::Range> Cursor::rangeOf(unsigned which) {
  const Axis &axis = axes[which];
  const Index &extent = nest.space.extent(*axis.variable);
  if (!axis.peeledTo && extent.constant() &&
      *extent.constant() % (axis.extent * axis.step) == 0)
    return std::nullopt;
  Value start = starts.at(*axis.variable), zero = index.constant(0);
  Value last = index.sub(scalar(extent), start);
  if (axis.step > 1)
    last = index.fold<arith::ShRSIOp>(
        index.add(last, index.constant(axis.step - 1)),
        index.constant(std::countr_zero(static_cast<uint64_t>(axis.step))));
  bool startsEarly = axis.peeledTo && !style.isPastHead;
  return Range{startsEarly ? index.sub(zero, start) : zero, last};
}

Value Cursor::exists(Variables variables) {
  Value all;
  for (unsigned axis : {0, 1}) {
    std::optional<Range> range =
        axes[axis].set() & variables ? rangeOf(axis) : std::nullopt;
    if (!range)
      continue;
    RankedTensorType type = typeOf(axes[axis].set(), builder.getI32Type());
    Value position = IotaOp::create(builder, index.loc, type, axis);
    auto compare = [&](CmpIPredicate predicate, Value limit) {
      limit = index.min(limit, index.constant(axes[axis].extent));
      limit = index.fold<arith::MaxSIOp>(limit, index.constant(0));
      return index.fold<arith::CmpIOp>(
          predicate, position,
          index.fold<SplatOp>(type, index.fold<arith::IndexCastOp>(
                                        type.getElementType(), limit)));
    };
    Value inside = compare(CmpIPredicate::slt, range->last);
    if (axes[axis].peeledTo && !style.isPastHead)
      inside = index.fold<arith::AndIOp>(
          inside, compare(CmpIPredicate::sge, range->first));
    all = both(all, inside, variables);
  }
  return all;
}

Value Cursor::padded(NodeId id, Variables variables, TypedAttr padding) {
  Variables all = variables | nest.nodes[id].variables;
  Value tile = broadcast(get(id), all), source = tile;
  if (auto transpose = tile.getDefiningOp<TransposeOp>())
    source = transpose.getSource();
  if (source.getDefiningOp<PaddedLoadOp>() &&
      matchPattern(padding, m_AnyZeroFloat()))
    return tile;
  Value inside = exists(variables);
  if (!inside)
    return tile;
  inside = broadcast(inside, all);
  // A matmul operand goes to shared memory the way round that it was loaded.
  if (source != tile)
    inside = TransposeOp::create(builder, index.loc, inside);
  Value result =
      index.select(inside, source, splat(tile::typeOf(source), padding));
  return source == tile ? result
                        : TransposeOp::create(builder, index.loc, result);
}

void Cursor::check(NodeId id) {
  const Node &node = nest.nodes[id];
  AssertOp::create(builder, index.loc,
                   padded(id, node.variables, builder.getBoolAttr(true)),
                   cast<StringAttr>(node.attribute));
}

Value Cursor::compute(const Node &node) {
  RankedTensorType type = typeOf(node.variables, node.type);
  auto operands = llvm::map_to_vector(node.operands, [&](NodeId operand) {
    return broadcast(get(operand), node.variables);
  });
  if (node.is<arith::IndexCastOp>() || node.is<arith::IndexCastUIOp>()) {
    unsigned from = tile::typeOf(operands[0]).getElementTypeBitWidth();
    if (from == type.getElementTypeBitWidth())
      return operands[0];
    return from > type.getElementTypeBitWidth()
               ? index.fold<arith::TruncIOp>(type, operands[0])
           : node.is<arith::IndexCastOp>()
               ? index.fold<arith::ExtSIOp>(type, operands[0])
               : index.fold<arith::ExtUIOp>(type, operands[0]);
  }
  // The target rounds these two at a time.
  if (node.is<arith::TruncFOp>())
    return ConvertOp::create(builder, index.loc, type, operands[0],
                             RoundingMode::NearestEven);
  return builder
      .create(index.loc, node.name->getIdentifier(), operands, type,
              cast<DictionaryAttr>(node.attribute).getValue())
      ->getResult(0);
}

Value Cursor::get(NodeId id) {
  if (auto found = values.find(id); found != values.end())
    return found->second;
  const Node &node = nest.nodes[id];
  if (outer && hoistedLevel >= kernel.levels[id] &&
      !(node.variables & ~outer->placed)) {
    Value hoisted = outer->get(id);
    return values[id] = hoisted;
  }
  for (NodeId operand : node.operands)
    get(operand);
  RankedTensorType type = typeOf(node.variables, node.type);
  Value result;
  switch (node.kind) {
  case Node::Constant:
    result = splat(type, cast<TypedAttr>(node.attribute));
    break;
  case Node::Scalar:
    result = index.fold<SplatOp>(type, kernel.parameter(node.argument));
    break;
  case Node::Position:
    result = position(node.index, node.variables);
    break;
  case Node::Inside:
    result = holds(node.guard, node.variables);
    break;
  case Node::Load:
    result = load(node);
    break;
  case Node::Compute:
    result = compute(node);
    break;
  case Node::Check:
    result = get(node.operands[0]);
    break;
  case Node::Reduce:
  case Node::Scan:
  case Node::Sort:
  case Node::BucketSum:
  case Node::Attend:
  case Node::Peak:
  case Node::Total:
    llvm_unreachable("a scheduler defines each of these before it is needed");
  }
  return values[id] = result;
}

void Cursor::preload(NodeId id, function_ref<bool(Variables)> isWanted,
                     DenseSet<NodeId> &seen) {
  const Node &node = nest.nodes[id];
  if (!seen.insert(id).second || values.contains(id) ||
      (outer && outer->values.contains(id)) || node.reduced & ~placed)
    return;
  if (node.kind == Node::Load && kernel.levels[id] == 0 &&
      isWanted(node.variables))
    get(id);
  for (NodeId operand : node.operands)
    preload(operand, isWanted, seen);
}

} // namespace tilewright::graph
