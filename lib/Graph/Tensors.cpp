//===- Tensors.cpp - Each tensor's shape, layout and place ----------------===//

#include "Tensors.h"
#include "Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::graph {
namespace {

/// What a size without a bound is tuned for.
constexpr int64_t kLikelySize = 4096;
/// No arithmetic on the addresses of a smaller tensor overflows.
constexpr int64_t kMostElements = int64_t(1) << 56;
/// Where estimates saturate. Their bytes still fit in 64 bits.
constexpr int64_t kBeyondAnyTensor = 2 * kMostElements;
constexpr int64_t kMostRank = 24;

/// Refuses sizes whose product could not be written out, or that are negative.
LogicalResult checkSizes(ArrayRef<Index> sizes, Location loc) {
  size_t terms = 1;
  for (const Index &size : sizes) {
    if (!size.hasWrapped() && size.constant().value_or(0) < 0)
      return emitError(loc, "a size must not be negative, but is ")
             << *size.constant();
    terms *= std::max<size_t>(size.terms().size(), 1);
    if (terms > kLongestIndex)
      return emitError(loc, "the product of a tensor's sizes may have at most ")
             << kLongestIndex << " terms";
  }
  return success();
}

Attribute entry(Operation *op, StringRef name, unsigned position) {
  auto list = op->getAttrOfType<ArrayAttr>(name);
  return list && position < list.size() ? list[position] : nullptr;
}

} // namespace

int64_t bytesOf(Type element) {
  return element.isIndex()
             ? sizeof(int64_t)
             : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

Index Storage::address(ArrayRef<Index> position) const {
  Index result = offset;
  for (auto [index, stride] : llvm::zip(position, strides))
    result = result + index * stride;
  return result;
}

Index Storage::end() const {
  return address(llvm::map_to_vector(
             sizes, [](const Index &size) { return size - 1; })) +
         1;
}

std::optional<Index> evaluate(AffineExpr expression, ArrayRef<Index> dimensions,
                              ArrayRef<Index> symbols, Space *space) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return dimensions[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  std::optional<Index> a = evaluate(binary.getLHS(), dimensions, symbols,
                                    space),
                       b = evaluate(binary.getRHS(), dimensions, symbols,
                                    space);
  if (!a || !b)
    return std::nullopt;
  AffineExprKind kind = binary.getKind();
  if (kind == AffineExprKind::Add)
    return *a + *b;
  if (kind == AffineExprKind::Mul)
    return hasShortProduct(*a, *b) ? std::optional(*a * *b) : std::nullopt;
  if (!space)
    return std::nullopt;
  Index quotient =
      space->divide(kind == AffineExprKind::CeilDiv ? *a + *b - 1 : *a, *b);
  return kind == AffineExprKind::Mod ? *a - quotient * *b : quotient;
}

FailureOr<Tensors> Tensors::of(func::FuncOp function) {
  Tensors tensors;
  tensors.context = function.getContext();
  tensors.arguments = graph::sizesOf(function);
  for (auto [number, size] : llvm::enumerate(tensors.arguments)) {
    tensors.meanings.push_back(
        Atom{Atom::Symbol, static_cast<unsigned>(number)});
    auto bound = function.getArgAttrOfType<IntegerAttr>(
        cast<BlockArgument>(size).getArgNumber(), kBoundAttrName);
    if (bound && bound.getValue().isNegative())
      return emitError(size.getLoc(), "a size's bound must not be negative");
    tensors.bounds.push_back(
        bound ? std::optional<int64_t>(
                    bound.getValue().getLimitedValue(INT64_MAX))
              : std::nullopt);
  }
  do {
    tensors.hasLearnt = false;
    if (failed(tensors.visit(function)))
      return failure();
  } while (tensors.hasLearnt);
  return tensors;
}

LogicalResult Tensors::visit(func::FuncOp function) {
  for (auto [argument, meaning] : llvm::zip(arguments, meanings))
    scalars[argument] = meaning;
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    Type type = argument.getType();
    if (!isa<TensorType, NoneType, IndexType>(type) && !isSupported(type))
      return emitError(argument.getLoc(), "a graph cannot take a ") << type;
    if (isa<TensorType>(type) &&
        failed(declare(argument, function.getArgAttr(number, kLayoutAttrName),
                       function.getArgAttr(number, kPlaceAttrName))))
      return failure();
  }
  for (Operation &op : function.front())
    if (failed(check(&op)) || failed(visit(&op)))
      return failure();
  return success();
}

LogicalResult Tensors::visit(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op);
      structured && failed(findLoops(structured)))
    return failure();
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    ArrayRef<Index> sizes = (*this)[dim.getSource()].sizes;
    std::optional<uint64_t> axis = dim.getConstantIndex();
    if (!axis || *axis >= sizes.size())
      return op->emitOpError("needs a constant axis of its tensor");
    scalars[dim] = sizes[*axis];
  } else if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    std::optional<Index> a = sizeOf(op->getOperand(0)),
                         b = sizeOf(op->getOperand(1));
    if (a && b && op->getResult(0).getType().isIndex()) {
      if (isa<arith::MulIOp>(op) && !hasShortProduct(*a, *b))
        return op->emitOpError("multiplies too many of the graph's sizes");
      scalars[op->getResult(0)] = isa<arith::AddIOp>(op)   ? *a + *b
                                  : isa<arith::SubIOp>(op) ? *a - *b
                                                           : *a * *b;
    }
  }
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
      slice && (failed(sizesOf(slice.getMixedOffsets(), op)) ||
                failed(sizesOf(slice.getMixedStrides(), op))))
    return failure();
  if (auto update = dyn_cast<UpdateOp>(op)) {
    for (auto [size, other] :
         llvm::zip((*this)[update.getValue()].sizes,
                   (*this)[op->getOperands().back()].sizes))
      if (update.getPart() && failed(equate(size, other, op)))
        return failure();
    if (Storage same = (*this)[update.getArgument()]; update.getResult())
      storage[update.getResult()] = same;
    return success();
  }
  for (OpResult result : op->getResults()) {
    if (!isa<TensorType>(result.getType()) || isShape(result))
      continue;
    unsigned number = result.getResultNumber();
    bool isOpaque = isa<OpaqueOp>(op);
    if (failed(declare(result,
                       isOpaque ? entry(op, kLayoutsAttrName, number)
                                : op->getAttr(kLayoutAttrName),
                       isOpaque ? entry(op, kPlacesAttrName, number)
                                : op->getAttr(kPlaceAttrName))))
      return failure();
  }
  if (isOrdered(op))
    for (auto [size, other] :
         llvm::zip(orderedSizes(op), (*this)[op->getResult(0)].sizes))
      if (failed(equate(size, other, op)))
        return failure();
  if (auto attend = dyn_cast<AttendOp>(op))
    return equateSizes(attend);
  if (auto sum = dyn_cast<BucketSumOp>(op))
    return equate((*this)[sum.getBuckets()].sizes[0],
                  (*this)[sum.getSource()].sizes[sum.getAxis()], op);
  if (isView(op) && !isa<tensor::ExtractSliceOp>(op)) {
    Index gained = product((*this)[op->getResult(0)].sizes) -
                   product((*this)[op->getOperand(0)].sizes);
    if (gained.constant().value_or(0) != 0)
      return op->emitOpError(
                 "must keep the number of elements, but changes it by ")
             << *gained.constant();
  }
  return success();
}

LogicalResult Tensors::findLoops(linalg::LinalgOp op) {
  SmallVector<std::optional<Index>> found(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (auto [axis, expression] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expression)) {
        const Index &size = (*this)[operand.get()].sizes[axis];
        std::optional<Index> &extent = found[loop.getPosition()];
        if (extent && failed(equate(size, *extent, op)))
          return failure();
        extent = extent.value_or(size);
      }
  }
  if (llvm::is_contained(found, std::nullopt) || found.size() > kMostRank)
    return op->emitOpError("needs at most ")
           << kMostRank << " loops, each of them an axis of some operand";
  loops[op] = llvm::map_to_vector(found, [](auto &extent) { return *extent; });
  return success();
}

LogicalResult Tensors::equate(const Index &a, const Index &b, Operation *op) {
  if (a == b)
    return success();
  if ((a - b).constant())
    return op->emitOpError("has operands whose sizes differ");
  for (auto [size, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    for (unsigned number : llvm::seq(meanings.size())) {
      Atom symbol = {Atom::Symbol, number};
      if (hasLearnt || *size != symbol || other->slope(symbol) != 0)
        continue;
      for (Index &meaning : meanings)
        meaning = meaning.replace(
            [&](Atom atom) { return atom == symbol ? *other : atom; });
      hasLearnt = true;
    }
  return success();
}

std::optional<Index> Tensors::sizeOf(OpFoldResult value) const {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  auto found = scalars.find(cast<Value>(value));
  return found == scalars.end() ? std::nullopt : std::optional(found->second);
}

FailureOr<SmallVector<Index>> Tensors::sizesOf(ArrayRef<OpFoldResult> values,
                                               Operation *op) const {
  SmallVector<Index> sizes;
  for (OpFoldResult value : values) {
    std::optional<Index> size = sizeOf(value);
    if (!size)
      return op->emitOpError(
          "needs sizes that are sums and products of the graph's own");
    sizes.push_back(*size);
  }
  return sizes;
}

SmallVector<Index> Tensors::orderedSizes(Operation *op) const {
  SmallVector<Index> sizes(ArrayRef((*this)[op->getOperand(0)].sizes));
  unsigned axis = axisOf(op);
  int64_t declared =
      cast<RankedTensorType>(op->getResult(0).getType()).getDimSize(axis);
  if (auto sum = dyn_cast<BucketSumOp>(op))
    sizes[axis] = (*this)[sum.getStarts()].sizes[0] - 1;
  else if (ShapedType::isStatic(declared))
    sizes[axis] = declared;
  return sizes;
}

LogicalResult Tensors::equateSizes(AttendOp op) {
  ArrayRef<Index> scores = (*this)[op.getScores()].sizes;
  const Index &rows = scores.drop_back().back(), &keys = scores.back(),
              &cols = (*this)[op.getValues()].sizes.back();
  auto require = [&](Value tensor, const Index &height, const Index &width) {
    SmallVector<Index> wanted(scores.drop_back(2));
    wanted.append({height, width});
    return !tensor ||
           llvm::all_of_zip((*this)[tensor].sizes, wanted,
                            [&](const Index &size, const Index &other) {
                              return succeeded(equate(size, other, op));
                            });
  };
  return success(require(op.getValues(), keys, cols) &&
                 require(op.getBias(), rows, keys) &&
                 require(op.getSpans(), rows, AttendOp::kSpanPositions) &&
                 require(op.getResult(), rows, cols));
}

FailureOr<SmallVector<Index>> Tensors::inferSizes(OpResult result) {
  using Sizes = FailureOr<SmallVector<Index>>;
  Operation *op = result.getOwner();
  auto type = cast<RankedTensorType>(result.getType());
  if (type.hasStaticShape())
    return SmallVector<Index>(type.getShape());
  auto of = [&](Value tensor) {
    return SmallVector<Index>(ArrayRef((*this)[tensor].sizes));
  };
  return llvm::TypeSwitch<Operation *, Sizes>(op)
      .Case([&](linalg::LinalgOp structured) {
        return of(structured.getDpsInits()[result.getResultNumber()]);
      })
      .Case<SegmentSetOp, tensor::CastOp>(
          [&](auto) { return of(op->getOperand(0)); })
      .Case<ScanOp, SortOp, BucketSumOp>([&](auto) { return orderedSizes(op); })
      .Case([&](AttendOp attend) {
        SmallVector<Index> sizes = of(attend.getScores());
        sizes.back() = of(attend.getValues()).back();
        return sizes;
      })
      .Case([&](tensor::EmptyOp empty) {
        return sizesOf(empty.getMixedSizes(), op);
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        return sizesOf(expand.getMixedOutputShape(), op);
      })
      .Case([&](tensor::ReshapeOp reshape) {
        return sizesOf(getAsOpFoldResult(
                           reshape.getShape().getDefiningOp()->getOperands()),
                       op);
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        SmallVector<Index> source = of(collapse.getSrc()), sizes;
        for (const ReassociationIndices &axes :
             collapse.getReassociationIndices())
          sizes.push_back(
              product(ArrayRef(source).slice(axes.front(), axes.size())));
        return sizes;
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        SmallVector<OpFoldResult> kept;
        for (auto [axis, size] : llvm::enumerate(slice.getMixedSizes()))
          if (!slice.getDroppedDims().test(axis))
            kept.push_back(size);
        return sizesOf(kept, op);
      })
      .Case([&](tensor::ConcatOp concat) {
        SmallVector<Index> sizes = of(concat.getInputs()[0]);
        Index &joined = sizes[concat.getDim()];
        for (Value input : concat.getInputs().drop_front())
          joined = joined + (*this)[input].sizes[concat.getDim()];
        return sizes;
      })
      .Default([&](Operation *) {
        return op->emitOpError("needs a layout, to give its result's sizes");
      });
}

LogicalResult Tensors::declare(Value tensor, Attribute layout,
                               Attribute place) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || type.getRank() > kMostRank ||
      !isSupported(type.getElementType()))
    return emitError(tensor.getLoc(), "a graph cannot hold a ")
           << tensor.getType();
  size_t rank = type.getRank();
  Storage each;
  each.place = dyn_cast_or_null<StringAttr>(place);
  auto result = dyn_cast<OpResult>(tensor);
  if (result && !each.place)
    for (Value input : inputsOf(result.getOwner()))
      if (auto found = storage.find(input);
          found != storage.end() && !each.place)
        each.place = found->second.place;

  if (auto given = dyn_cast_or_null<AffineMapAttr>(layout)) {
    AffineMap map = given.getValue();
    SmallVector<Index> all;
    if (map.getNumDims() == 0 && map.getNumSymbols() <= meanings.size())
      for (AffineExpr expression : map.getResults())
        if (std::optional<Index> value = evaluate(expression, {}, meanings))
          all.push_back(*value);
    if (all.size() != 2 * rank + 1 || all.size() != map.getNumResults() ||
        llvm::any_of(all, [](Index &v) {
          return !v.hasWrapped() && v.constant().value_or(0) < 0;
        }))
      return emitError(tensor.getLoc(), "expected a layout of ")
             << rank << " sizes, " << rank
             << " strides and an offset, each a sum of products of the graph's "
                "sizes and not negative, but found "
             << given;
    each.sizes.assign(all.begin(), all.begin() + rank);
    if (failed(checkSizes(each.sizes, tensor.getLoc())))
      return failure();
    each.strides.assign(all.begin() + rank, all.end() - 1);
    each.offset = all.back();
  } else {
    FailureOr<SmallVector<Index>> sizes =
        result ? inferSizes(result) : SmallVector<Index>(type.getShape());
    if (failed(sizes) || failed(checkSizes(*sizes, tensor.getLoc())))
      return failure();
    each.sizes.assign(*sizes);
    for (size_t axis = 0; axis < rank; ++axis)
      each.strides.push_back(product(ArrayRef(*sizes).drop_front(axis + 1)));
  }

  double elements = 1, span = static_cast<double>(most(each.offset));
  for (auto [size, stride, declared] :
       llvm::zip(each.sizes, each.strides, type.getShape())) {
    if (ShapedType::isStatic(declared) &&
        size.constant().value_or(declared) != declared)
      return emitError(tensor.getLoc(), "the layout does not match ") << type;
    auto count = static_cast<double>(isBounded(size) ? most(size) : 1);
    elements *= std::max(count, 1.0);
    span += isBounded(stride) ? count * static_cast<double>(most(stride)) : 0;
  }
  if (std::max(elements, span) > kMostElements || each.end().hasWrapped())
    return emitError(tensor.getLoc(),
                     "a tensor may span at most 2^56 elements");
  storage[tensor] = std::move(each);
  return success();
}

int64_t Tensors::most(const Index &size, const Space *space) const {
  if (size.hasWrapped())
    return kBeyondAnyTensor;
  if (std::optional<int64_t> constant = size.constant())
    return std::min(*constant, kBeyondAnyTensor);
  double total = 0;
  for (const Index::Term &term : size.terms()) {
    auto part = static_cast<double>(term.coefficient);
    for (Atom atom : term.atoms)
      part *= static_cast<double>(
          atom.kind == Atom::Symbol
              ? bounds[atom.number].value_or(kLikelySize)
              : most(space->quotient(atom).dividend, space) /
                    *space->quotient(atom).divisor.constant());
    total += part > 0 || term.atoms.empty() ? part : 0;
  }
  return static_cast<int64_t>(std::clamp<double>(total, 0, kBeyondAnyTensor));
}

bool Tensors::isBounded(const Index &size) const {
  return llvm::all_of(size.terms(), [&](const Index::Term &term) {
    return llvm::all_of(
        term.atoms, [&](Atom atom) { return bounds[atom.number].has_value(); });
  });
}

int64_t Tensors::bytesOf(Value tensor) const {
  const Storage &each = (*this)[tensor];
  return std::min(most(product(each.sizes)), most(each.end())) *
         graph::bytesOf(getElementTypeOrSelf(tensor));
}

AffineMap Tensors::mapOf(ArrayRef<Index> sizes, const Space *space) const {
  return AffineMap::get(0, arguments.size(),
                        llvm::map_to_vector(sizes,
                                            [&](const Index &size) {
                                              return toAffine(size, context,
                                                              space);
                                            }),
                        context);
}

} // namespace tilewright::graph
