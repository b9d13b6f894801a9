//===- CombiningOps.cpp - Reductions and scans ----------------------------===//

#include "Verifiers.h"
#include "tilewright/Dialect/Tile/OrderingOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/CombiningOps.cpp.inc"

namespace tilewright::tile {
namespace {

/// Adds the identity and the region that the short form stands for.
void addCombiner(OperationState &state, Combiner combiner, Type element) {
  OpBuilder builder(state.getContext());
  state.addAttribute("identities",
                     builder.getArrayAttr(identityOf(combiner, element)));
  Block *body = builder.createBlock(state.addRegion(), {}, {element, element},
                                    {state.location, state.location});
  YieldOp::create(
      builder, state.location,
      combine(builder, combiner, body->getArgument(0), body->getArgument(1)));
}

void buildAlongAxis(OpBuilder &builder, OperationState &state, Type type,
                    Value source, Combiner combiner, unsigned axis) {
  state.addOperands(source);
  state.addTypes(type);
  state.addAttribute("axis", builder.getI32IntegerAttr(static_cast<int>(axis)));
  addCombiner(state, combiner, getElementTypeOrSelf(type));
}

/// `[combiner] sources along axis [identities [...]] : types [to types]
/// [region]`
ParseResult parseAlongAxis(OpAsmParser &parser, OperationState &state,
                           bool hasResultTypes) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  bool isShort = succeeded(parser.parseOptionalKeyword(&name));
  SmallVector<OpAsmParser::UnresolvedOperand> sources;
  IntegerAttr axis;
  ArrayAttr identities;
  SmallVector<Type> types;
  if (parser.parseOperandList(sources) || parser.parseKeyword("along") ||
      parser.parseAttribute(axis, parser.getBuilder().getI32Type(), "axis",
                            state.attributes) ||
      (!isShort &&
       (parser.parseKeyword("identities") ||
        parser.parseAttribute(identities, "identities", state.attributes))) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonTypeList(types) ||
      parser.resolveOperands(sources, types, loc, state.operands))
    return failure();
  if (!hasResultTypes)
    state.addTypes(types);
  else if (parser.parseKeyword("to") || parser.parseTypeList(state.types))
    return failure();
  if (!isShort)
    return parser.parseRegion(*state.addRegion());

  std::optional<Combiner> combiner = symbolizeCombiner(name);
  Type element = getElementTypeOrSelf(types[0]);
  if (!combiner || types.size() > 1 || !canCombine(*combiner, element))
    return parser.emitError(loc, "'")
           << name << "' is no combiner for " << TypeRange(types);
  addCombiner(state, *combiner, element);
  return success();
}

/// The combiner, if the short form would parse back to this op.
std::optional<Combiner> shortFormOf(CombiningOpInterface op) {
  std::optional<Combiner> combiner = op.getCombiner();
  TypedAttr identity = op.getIdentity(0);
  return combiner && canCombine(*combiner, identity.getType()) &&
                 identity == identityOf(*combiner, identity.getType())
             ? combiner
             : std::nullopt;
}

template <typename Op>
void printAlongAxis(OpAsmPrinter &printer, Op op, bool hasResultTypes) {
  std::optional<Combiner> combiner = shortFormOf(op);
  if (combiner)
    printer << ' ' << stringifyEnum(*combiner);
  printer << ' ' << op.getSources() << " along " << op.getAxis();
  if (!combiner)
    printer << " identities " << op.getIdentities();
  printer.printOptionalAttrDict(op->getAttrs(), {"axis", "identities"});
  printer << " : " << op.getSources().getTypes();
  if (hasResultTypes)
    printer << " to " << op.getResultTypes();
  if (!combiner) {
    printer << ' ';
    printer.printRegion(op.getRegion());
  }
}

template <typename Op>
LogicalResult verifyAlongAxis(Op op) {
  if (op.getSources().size() != op.getNumResults())
    return op.emitOpError("expects one result for each source");
  return verifyAxis(op, op.getAxis());
}

/// The axes that all of an op's sources share, and all of its results.
template <typename Op>
AxisMap tieStates(Op op) {
  AxisMap axes;
  Value source = op.getSources()[0], result = op.getResult(0);
  for (unsigned index : llvm::seq(1U, op.getNumResults())) {
    axes.tieBoth(source, op.getSources()[index]);
    axes.tieBoth(result, op.getResult(index));
  }
  unsigned kept = 1 - op.getAxis();
  axes.tied.push_back({{source, kept}, {result, kept}});
  return axes;
}

} // namespace

void TileDialect::registerCombiningOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/CombiningOps.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/OrderingOps.cpp.inc"
      >();
}

LogicalResult verifyCombiningOp(Operation *op) {
  auto state = llvm::map_to_vector(op->getResultTypes(), [](Type type) {
    return getElementTypeOrSelf(type);
  });
  if (state.empty())
    return op->emitOpError("needs at least one tile");
  ArrayAttr identities = cast<CombiningOpInterface>(op).getIdentities();
  if (!llvm::equal(identities, state, [](Attribute identity, Type type) {
        return isa<IntegerAttr, FloatAttr>(identity) &&
               cast<TypedAttr>(identity).getType() == type;
      }))
    return op->emitOpError("expects identities of the types ") << state;
  Block &body = op->getRegion(0).front();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!llvm::equal(body.getArgumentTypes(), llvm::concat<Type>(state, state)) ||
      !yield || !llvm::equal(yield.getOperandTypes(), state))
    return op->emitOpError("expects a region that takes two states and yields "
                           "one, each of the types ")
           << state;
  for (Operation &inner : body.without_terminator())
    if (!(isa<arith::ConstantOp>(inner) || isElementwise(&inner)) ||
        !isMemoryEffectFree(&inner) || inner.getNumResults() != 1 ||
        !isNumber(inner.getResult(0).getType()))
      return inner.emitOpError("cannot be in the region of '")
             << op->getName() << "', which is elementwise on scalars";
  return success();
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, Type type,
                     Value source, Combiner combiner, unsigned axis) {
  buildAlongAxis(builder, state, type, source, combiner, axis);
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseAlongAxis(parser, result, true);
}

void ReduceOp::print(OpAsmPrinter &p) { printAlongAxis(p, *this, true); }

LogicalResult ReduceOp::verify() {
  if (failed(verifyAlongAxis(*this)))
    return failure();
  unsigned axis = getAxis();
  for (auto [source, result] : llvm::zip(getSources(), getResults())) {
    RankedTensorType from = typeOf(source), to = typeOf(result);
    // With layouts it keeps one element for each warp, whatever the extent.
    bool divides =
        layoutOf(result) || from.getDimSize(axis) % to.getDimSize(axis) == 0;
    if (failed(verifyMove(*this, from, to,
                          divides && from.getDimSize(1 - axis) ==
                                         to.getDimSize(1 - axis))))
      return failure();
  }
  return success();
}

AxisMap ReduceOp::getAxes() {
  AxisMap axes = tieStates(*this);
  TileAxis from = {getSources()[0], getAxis()}, to = {getResult(0), getAxis()};
  if (typeOf(from.tile).getShape() == typeOf(to.tile).getShape())
    axes.tied.emplace_back(from, to);
  else
    axes.reduced.push_back(from);
  return axes;
}

TileSets ReduceOp::getLayoutPeers() {
  return {SmallVector<Value, 4>(getSources()),
          SmallVector<Value, 4>(getResults())};
}

void ScanOp::build(OpBuilder &builder, OperationState &state, Type type,
                   Value source, Combiner combiner, unsigned axis) {
  buildAlongAxis(builder, state, type, source, combiner, axis);
}

ParseResult ScanOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseAlongAxis(parser, result, false);
}

void ScanOp::print(OpAsmPrinter &p) { printAlongAxis(p, *this, false); }

LogicalResult ScanOp::verify() {
  if (!llvm::equal(getSources().getTypes(), getResultTypes()))
    return emitOpError("expects results of its sources' types");
  if (failed(verifyAlongAxis(*this)))
    return failure();
  if (LayoutAttr layout = getNumResults() ? layoutOf(getResult(0)) : nullptr;
      layout && !isNested(layout.along(getAxis())))
    return emitOpError("needs a layout in which warps hold spans in turn");
  return success();
}

AxisMap ScanOp::getAxes() {
  AxisMap axes = tieStates(*this);
  axes.mixed = {{getSources()[0], getAxis()}, {getResult(0), getAxis()}};
  return axes;
}

TileSets ScanOp::getLayoutPeers() {
  return {llvm::to_vector<4>(llvm::concat<Value>(getSources(), getResults()))};
}

AxisMap AccumulateOp::getAxes() {
  AxisMap axes;
  for (auto [state, part, result] :
       llvm::zip(getStates(), getParts(), getResults())) {
    axes.tieBoth(state, result);
    axes.tieBoth(part, result);
    for (Value other : getResults().take_front(result.getResultNumber()))
      for (unsigned axis : {0, 1}) {
        int64_t own = typeOf(result).getDimSize(axis);
        int64_t theirs = typeOf(other).getDimSize(axis);
        if (own == theirs)
          axes.tied.push_back({{result, axis}, {other, axis}});
        else if (own > 1 && theirs > 1)
          axes.mixed.append({{result, axis}, {other, axis}});
      }
  }
  return axes;
}

} // namespace tilewright::tile
