//===- Tracer.cpp - Follows an element back to what it is made of ---------===//

#include "Tracer.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tilewright::graph {
namespace {

using arith::FastMathFlags;

/// Narrow floats would lose too much on the way, and threads trade no bits.
Type accumulatorFor(Type type) {
  Builder builder(type.getContext());
  if (type.isInteger(1))
    return builder.getI32Type();
  return isa<FloatType>(type) && bytesOf(type) < 4 ? builder.getF32Type()
                                                   : type;
}

/// Whether an index is `x & mask`, and so in range whatever `x` is.
bool isMaskedBelow(const Nest &nest, NodeId index, const Index &size) {
  const Node *node = &nest.nodes[index];
  while (node->is<arith::ExtSIOp>() ||
         (node->is<arith::IndexCastOp>() && node->type.isIndex()))
    node = &nest.nodes[node->operands[0]];
  if (!node->is<arith::AndIOp>())
    return false;
  const Node &other = nest.nodes[node->operands[1]];
  if (other.kind != Node::Constant)
    return false;
  int64_t mask = cast<IntegerAttr>(other.attribute).getValue().getSExtValue();
  return mask >= 0 && mask < size.constant().value_or(0);
}

} // namespace

NodeId Tracer::intern(Node node) {
  auto [entry, isNew] = interned.try_emplace(node.key());
  if (isNew)
    entry->second = nest.add(std::move(node));
  return entry->second;
}

NodeId Tracer::constant(TypedAttr value) {
  return intern(
      {.kind = Node::Constant, .type = value.getType(), .attribute = value});
}

NodeId Tracer::number(const Index &value) {
  return intern({.kind = Node::Position,
                 .type = IndexType::get(nest.loc.getContext()),
                 .index = value});
}

NodeId Tracer::less(NodeId a, NodeId b) {
  Builder builder(nest.loc.getContext());
  OperationName name(arith::CmpIOp::getOperationName(), builder.getContext());
  return intern({.kind = Node::Compute,
                 .type = builder.getI1Type(),
                 .operands = {a, b},
                 .attribute = builder.getDictionaryAttr(builder.getNamedAttr(
                     arith::CmpIOp::getPredicateAttrName(name),
                     arith::CmpIPredicateAttr::get(builder.getContext(),
                                                   arith::CmpIPredicate::slt))),
                 .name = name});
}

NodeId Tracer::inside(const Guard &guard) {
  return intern({.kind = Node::Inside,
                 .type = IntegerType::get(nest.loc.getContext(), 1),
                 .guard = guard});
}

template <typename Op>
NodeId Tracer::apply(Type type, ArrayRef<NodeId> operands) {
  return intern(Node::of<Op>(type, operands));
}

NodeId Tracer::convertFloat(NodeId value, Type type) {
  Type from = nest.nodes[value].type;
  return from == type   ? value
         : type.isF32() ? apply<arith::ExtFOp>(type, value)
                        : apply<arith::TruncFOp>(type, value);
}

NodeId Tracer::apply(Operation *op, ArrayRef<NodeId> operands) {
  Type type = op->getResult(0).getType();
  Node node = {.kind = Node::Compute,
               .type = type,
               .operands = llvm::to_vector<3>(operands),
               .attribute = op->getAttrDictionary(),
               .name = op->getName()};
  const Node &first = nest.nodes[operands[0]];
  // Many quotients can share one reciprocal.
  if (isa<arith::DivFOp>(op) && node.allows(FastMathFlags::arcp) &&
      first.variables & ~nest.nodes[operands[1]].variables) {
    node.operands[0] = constant(FloatAttr::get(type, 1.0));
    return apply<arith::MulFOp>(type, {operands[0], intern(std::move(node))});
  }
  return intern(std::move(node));
}

unsigned Tracer::bufferOf(Value tensor) {
  auto *found = llvm::find_if(
      nest.buffers, [&](const Buffer &each) { return each.tensor == tensor; });
  if (found != nest.buffers.end())
    return found - nest.buffers.begin();
  nest.buffers.push_back({tensor, getElementTypeOrSelf(tensor),
                          tensors[tensor].offset, tensors[tensor].end()});
  return nest.buffers.size() - 1;
}

NodeId Tracer::load(Value tensor, ArrayRef<Index> position,
                    const Guard &guard) {
  Node node = {.kind = Node::Load,
               .type = getElementTypeOrSelf(tensor),
               .buffer = bufferOf(tensor),
               .index = tensors[tensor].address(position)};
  // A bound that cannot move the address would only make more loads of it.
  Variables moving = nest.space.variablesOf(node.index);
  for (const Bound &bound : guard)
    if (Variables own = nest.space.variablesOf(bound.value);
        !own || own & moving)
      node.guard.push_back(bound);
  return intern(std::move(node));
}

NodeId Tracer::element(Value tensor, ArrayRef<Index> given,
                       const Guard &guard) {
  ArrayRef<Index> sizes = tensors[tensor].sizes;
  if (--stepsLeft < 0 || llvm::is_contained(sizes, 0))
    return constant(
        Builder(tensor.getContext()).getZeroAttr(getElementTypeOrSelf(tensor)));
  std::vector<Index> position = given;
  for (auto [index, size] : llvm::zip(position, sizes))
    if (size == 1)
      index = 0;
  Key key = {{tensor.getAsOpaquePointer()}, position, guard};
  if (auto found = elements.find(key); found != elements.end())
    return found->second;

  Operation *op = tensor.getDefiningOp();
  if (op && isFree(op) && !members.contains(op))
    return elements[key] = compute(cast<OpResult>(tensor), position, guard);
  Index flat = flatten(position, sizes);
  seen.push_back({tensor, flat});
  if (auto made = reductions.find(tensor); made != reductions.end()) {
    if (made->second.first != flat)
      misplaced.push_back(flat - made->second.first);
    return made->second.second;
  }
  return elements[key] = members.contains(op) && isPointwise(op)
                             ? compute(cast<OpResult>(tensor), position, guard)
                             : load(tensor, position, guard);
}

NodeId Tracer::compute(OpResult result, ArrayRef<Index> position,
                       const Guard &guard) {
  Operation *op = result.getOwner();
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    SmallVector<Index> loops(structured.getNumLoops());
    for (auto [expression, index] :
         llvm::zip(structured.getIndexingMapMatchingResult(result).getResults(),
                   position))
      if (auto loop = dyn_cast<AffineDimExpr>(expression))
        loops[loop.getPosition()] = index;
    Frame frame = {structured, loops, guard};
    checkAssertions(frame);
    return scalar(structured.getBlock()->getTerminator()->getOperand(
                      result.getResultNumber()),
                  frame);
  }
  if (auto splat = dyn_cast<arith::ConstantOp>(op))
    return constant(
        cast<SplatElementsAttr>(splat.getValue()).getSplatValue<TypedAttr>());
  if (isa<tensor::EmptyOp>(op))
    return constant(Builder(op).getZeroAttr(getElementTypeOrSelf(result)));
  if (isa<tensor::ConcatOp>(op))
    return concatenate(op, position, guard);
  Value source = op->getOperand(0);
  if (isa<SegmentSetOp, tensor::CastOp>(op))
    return element(source, position, guard);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return element(
        source,
        nest.space.unflatten(flatten(position, tensors[result].sizes),
                             tensors[source].sizes),
        guard);
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  SmallVector<Index> inner;
  for (auto [axis, offset, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides())) {
    Index index = dropped.test(axis) ? 0 : position.consume_front();
    inner.push_back(*tensors.sizeOf(offset) + index * *tensors.sizeOf(stride));
  }
  return element(source, inner, guard);
}

NodeId Tracer::concatenate(Operation *op, ArrayRef<Index> position,
                           const Guard &guard) {
  uint64_t axis = cast<tensor::ConcatOp>(op).getDim();
  SmallVector<Index> inner(position);
  Index &along = inner[axis];
  std::optional<NodeId> result;
  for (Value piece : op->getOperands()) {
    const Index &size = tensors[piece].sizes[axis];
    if (nest.space.isWithin(along, size))
      return element(piece, inner, guard);
    const Index &whole = tensors[op->getResult(0)].sizes[axis];
    if (size != 0 && !nest.space.isWithin(along - size, whole) &&
        !nest.space.isWithin(along * -1 - 1, whole)) {
      Guard narrower = guard;
      narrower.push_back({along, size});
      NodeId value = element(piece, inner, narrower);
      result = result ? apply<arith::SelectOp>(
                            nest.nodes[value].type,
                            {inside({narrower.back()}), value, *result})
                      : value;
    }
    along = along - size;
  }
  // A guard may rule out the position altogether.
  return result ? *result
                : constant(Builder(op).getZeroAttr(
                      getElementTypeOrSelf(op->getResult(0))));
}

NodeId Tracer::operandOf(OpOperand &operand, Frame &frame) {
  if (!isa<TensorType>(operand.get().getType()))
    return scalar(operand.get(), frame);
  AffineMap map = frame.op.getMatchingIndexingMap(&operand);
  auto position = llvm::map_to_vector(map.getResults(), [&](AffineExpr each) {
    return *evaluate(each, frame.loops, {}, &nest.space);
  });
  return element(operand.get(), position, frame.guard);
}

std::optional<Index> Tracer::indexOf(Value value, Frame &frame, int depth) {
  using namespace arith;
  if (!value.getType().isIndex() || depth == 0)
    return std::nullopt;
  if (std::optional<Index> size = tensors.sizeOf(value))
    return size;
  Operation *op = value.getDefiningOp();
  if (auto loop = dyn_cast_or_null<linalg::IndexOp>(op))
    return frame.loops[loop.getDim()];
  if (!isa_and_nonnull<AddIOp, SubIOp, MulIOp, DivUIOp, RemUIOp>(op) ||
      --stepsLeft < 0)
    return std::nullopt;
  std::optional<Index> a = indexOf(op->getOperand(0), frame, depth - 1),
                       b = indexOf(op->getOperand(1), frame, depth - 1);
  if (!a || !b)
    return std::nullopt;
  if (isa<AddIOp, SubIOp>(op))
    return isa<AddIOp>(op) ? *a + *b : *a - *b;
  // Variables stay in the first degree, and so have slopes.
  if (nest.space.variablesOf(*b) &&
      (nest.space.variablesOf(*a) || !isa<MulIOp>(op)))
    return std::nullopt;
  if (isa<MulIOp>(op))
    return hasShortProduct(*a, *b) ? std::optional(*a * *b) : std::nullopt;
  Index quotient = nest.space.divide(*a, *b);
  return isa<DivUIOp>(op) ? quotient : *a - quotient * *b;
}

void Tracer::check(NodeId condition, StringRef message, const Guard &guard) {
  Type truth = nest.nodes[condition].type;
  if (!guard.empty())
    condition =
        apply<arith::SelectOp>(truth, {inside(guard), condition, inside({})});
  NodeId id =
      intern({.kind = Node::Check,
              .type = truth,
              .operands = {condition},
              .attribute = StringAttr::get(truth.getContext(), message)});
  if (!llvm::is_contained(nest.checks, id))
    nest.checks.push_back(id);
}

void Tracer::checkAssertions(Frame &frame) {
  for (auto assertion : frame.op.getBlock()->getOps<cf::AssertOp>())
    check(scalar(assertion.getArg(), frame), assertion.getMsg(), frame.guard);
}

NodeId Tracer::gather(Operation *op, Frame &frame) {
  auto extract = cast<tensor::ExtractOp>(op);
  SmallVector<Index> position;
  Guard guard = frame.guard;
  for (auto [value, size] :
       llvm::zip(extract.getIndices(), tensors[extract.getTensor()].sizes)) {
    std::optional<Index> index = indexOf(value, frame);
    if (index && nest.space.isWithin(*index, size)) {
      position.push_back(*index);
      continue;
    }
    if (!index) {
      NodeId datum = scalar(value, frame);
      index = nest.space.addDatum({datum, size, nest.nodes[datum].variables});
      if (isMaskedBelow(nest, datum, size)) {
        position.push_back(*index);
        continue;
      }
      check(inside({{*index, size}}), "an index is out of range", frame.guard);
    }
    position.push_back(*index);
    guard.push_back({*index, size});
  }
  return element(extract.getTensor(), position, guard);
}

std::optional<Index> Tracer::addressOf(Value part, ArrayRef<Index> position,
                                       Value base) {
  Node load = nest.nodes[element(part, position)];
  if (load.kind != Node::Load || load.buffer != bufferOf(base))
    return std::nullopt;
  Index address = load.index;
  for (const Bound &bound : load.guard) {
    ArrayRef<Index::Term> terms = bound.value.terms();
    if (terms.empty() || terms[0].atoms.empty() ||
        terms[0].atoms[0].kind != Atom::Datum ||
        bound.value != terms[0].atoms[0])
      return std::nullopt;
    // Other threads go on to store, before a failed check has ended the kernel.
    Atom given = terms[0].atoms[0];
    Space::Datum datum = nest.space.datum(given);
    Type type = nest.nodes[datum.node].type;
    NodeId zero = number(0);
    datum.node =
        apply<arith::SelectOp>(type, {inside({bound}), datum.node, zero});
    Index safe = nest.space.addDatum(datum);
    check(inside({{safe, bound.extent}}), "an index is out of range", {});
    address = address + address.slope(given) * (safe - given);
  }
  return address;
}

NodeId Tracer::scalar(Value value, Frame &frame) {
  if (auto found = frame.values.find(value); found != frame.values.end())
    return found->second;
  Type type = value.getType();
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = value.getDefiningOp();
  NodeId result;
  if (--stepsLeft < 0)
    result = constant(Builder(type.getContext()).getZeroAttr(type));
  else if (std::optional<Index> index = indexOf(value, frame))
    result = number(*index);
  else if (argument && argument.getOwner() == frame.op.getBlock())
    result = operandOf(*frame.op.getMatchingOpOperand(argument), frame);
  else if (argument)
    result = intern({.kind = Node::Scalar, .type = type, .argument = value});
  else if (auto number = dyn_cast<arith::ConstantOp>(op))
    result = constant(number.getValue());
  else if (isa<tensor::ExtractOp>(op))
    result = gather(op, frame);
  else
    result = apply(op, llvm::map_to_vector(op->getOperands(), [&](Value each) {
                     return scalar(each, frame);
                   }));
  return frame.values[value] = result;
}

void Tracer::reduce(OpResult result, ArrayRef<Index> loops, Variables reduced) {
  using namespace arith;
  using tile::Combiner;
  auto op = cast<linalg::LinalgOp>(result.getOwner());
  Fold fold = *matchFold(op, result.getResultNumber());
  Guard none;
  Frame frame = {op, loops, none};
  NodeId total =
      operandOf(*op.getDpsInitOperand(result.getResultNumber()), frame);
  if (!llvm::is_contained(tensors.loopsOf(op), 0)) {
    checkAssertions(frame);
    NodeId term = scalar(fold.term, frame);
    // A product that only this sum sees need not be rounded before it is added.
    if (auto product = fold.term.getDefiningOp<MulFOp>();
        product && product->hasOneUse() && fold.combiner == Combiner::Add) {
      OwningOpRef<MulFOp> fused = product.clone();
      fused->setFastmath(product.getFastmath() | FastMathFlags::contract);
      term = apply(*fused, {scalar(product.getLhs(), frame),
                            scalar(product.getRhs(), frame)});
    }
    Type type = fold.term.getType(), wide = accumulatorFor(type);
    // These two skip NaN, as the identity does.
    if (isa<MaxNumFOp, MinNumFOp>(fold.op))
      term = apply(fold.op,
                   {term, constant(tile::identityOf(fold.combiner, type))});
    if (wide != type)
      term = isa<FloatType>(type)             ? apply<ExtFOp>(wide, term)
             : isa<MaxSIOp, MinSIOp>(fold.op) ? apply<ExtSIOp>(wide, term)
                                              : apply<ExtUIOp>(wide, term);
    if (reduced)
      term = nest.add({.kind = Node::Reduce,
                       .type = wide,
                       .operands = {term},
                       .combiner = fold.combiner,
                       .reduced = reduced,
                       .isContraction = type.isF32() &&
                                        linalg::isaContractionOpInterface(op)});
    if (wide != type)
      term = isa<FloatType>(type) ? apply<TruncFOp>(type, term)
                                  : apply<TruncIOp>(type, term);
    // A lone term of -0 must still be added to 0.
    bool startsEmpty =
        nest.nodes[total].attribute == tile::identityOf(fold.combiner, type) &&
        (reduced || !isa<AddFOp>(fold.op));
    total = startsEmpty ? term : apply(fold.op, {total, term});
  }
  auto position = llvm::map_to_vector(
      op.getIndexingMapMatchingResult(result).getResults(),
      [&](AffineExpr each) { return *evaluate(each, loops, {}); });
  seen.push_back({result, flatten(position, tensors[result].sizes)});
  reductions[result] = {seen.back().flat, total};
}

NodeId Tracer::sumBucket(BucketSumOp op, Node sum, ArrayRef<Index> position,
                         const Index &inner) {
  using namespace arith;
  Builder builder(op);
  Type index = builder.getIndexType();
  SmallVector<Index> at(position);
  Index &along = at[op.getAxis()];
  const Index &terms = tensors[op.getBuckets()].sizes[0];
  NodeId start = apply<IndexCastOp>(index, element(op.getStarts(), along)),
         end = apply<IndexCastOp>(index, element(op.getStarts(), along + 1));
  for (NodeId bound : {start, end}) {
    Index given =
        nest.space.addDatum({bound, terms + 1, nest.nodes[bound].variables});
    check(inside({{given, terms + 1}}), "an index is out of range", {});
  }
  NodeId own = apply<AddIOp>(index, {start, number(inner)});
  NodeId isInside = less(own, end);
  own = apply<SelectOp>(index, {isInside, own, number(-1)});
  along = nest.space.addDatum({own, terms, nest.nodes[own].variables});
  NodeId term = apply<SelectOp>(
      sum.type,
      {isInside,
       convertFloat(element(op.getSource(), at, {{along, terms}}), sum.type),
       constant(builder.getZeroAttr(sum.type))});
  if (!sum.reduced)
    return term;
  sum.operands = {term, start, apply<SubIOp>(index, {end, start}),
                  apply<IndexCastOp>(index, element(op.getBuckets(), inner))};
  return nest.add(std::move(sum));
}

void Tracer::order(Operation *op, ArrayRef<Index> position,
                   const Index &inner) {
  Value source = op->getOperand(0), result = op->getResult(0);
  Type type = getElementTypeOrSelf(result);
  unsigned axis = axisOf(op);
  Node node = {.kind = isa<ScanOp>(op)   ? Node::Scan
                       : isa<SortOp>(op) ? Node::Sort
                                         : Node::BucketSum,
               .type = accumulatorFor(type),
               .reduced = nest.space.variablesOf(inner),
               .along = nest.space.variablesOf(position[axis])};
  NodeId value = 0;
  if (auto sum = dyn_cast<BucketSumOp>(op)) {
    value = sumBucket(sum, node, position, inner);
  } else {
    SmallVector<Index> at(position);
    if (auto scan = dyn_cast<ScanOp>(op))
      node.attribute = scan.getCombinerAttr();
    else
      at[axis] = inner;
    value = convertFloat(element(source, at), node.type);
    node.operands = {value};
    if (node.kind == Node::Scan ? node.along : node.reduced)
      value = nest.add(node);
  }
  seen.push_back({result, flatten(position, tensors[result].sizes)});
  reductions[result] = {seen.back().flat, convertFloat(value, type)};
}

void Tracer::attend(AttendOp op, ArrayRef<Index> position, const Index &key) {
  auto at = [&](Value tensor, const Index &row, const Index &col) {
    SmallVector<Index> all(position.drop_back(2));
    all.append({row, col});
    return element(tensor, all);
  };
  Builder builder(op);
  const Index &row = position.drop_back().back(), &col = position.back();
  Node node = {
      .kind = Node::Attend,
      .type = builder.getF32Type(),
      .operands = {at(op.getScores(), row, key), at(op.getValues(), key, col)},
      .attribute = op.getSafeAttr(),
      .reduced = nest.space.variablesOf(key),
      .along = nest.space.variablesOf(col)};
  if (op.getBias()) {
    node.operands.append({convertFloat(at(op.getBias(), row, key), node.type),
                          number(row), number(key)});
    for (int64_t each : llvm::seq(AttendOp::kSpanPositions))
      node.operands.push_back(at(op.getSpans(), row, each));
  }
  seen.push_back({op, flatten(position, tensors[op].sizes)});
  reductions[op] = {seen.back().flat,
                    tensors[op.getScores()].sizes.back() == 0
                        ? constant(builder.getZeroAttr(node.type))
                        : nest.add(std::move(node))};
}

} // namespace tilewright::graph
