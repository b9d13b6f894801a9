//===- GlobalOps.cpp - Global memory and scalars --------------------------===//

#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Terms.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright::pto {
namespace {

/// Accepts `<f32>` too, but prints the whole type.
ParseResult parsePointer(OpAsmParser &parser, Type &type) {
  PtrType pointer;
  if (parser.parseCustomTypeWithFallback(pointer))
    return failure();
  type = pointer;
  return success();
}

void printPointer(OpAsmPrinter &printer, Operation *, Type type) {
  printer << type;
}

/// Later versions of the format name the offset's type after the pointer's.
ParseResult parseIndexedPointer(OpAsmParser &parser, Type &type) {
  IndexType offset;
  return failure(
      parsePointer(parser, type) ||
      (succeeded(parser.parseOptionalComma()) && parser.parseType(offset)));
}
constexpr auto printIndexedPointer = printPointer; // NOLINT(*-naming): for ODS

/// The stored value's type, which the offset's may come before.
ParseResult parseStored(OpAsmParser &parser, Type &type) {
  return failure(parser.parseType(type) ||
                 (type.isIndex() && succeeded(parser.parseOptionalComma()) &&
                  parser.parseType(type)));
}
constexpr auto printStored = printPointer; // NOLINT(*-naming): for ODS

ParseResult
parseIndexList(OpAsmParser &parser, StringRef name,
               SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands) {
  return failure(
      parser.parseComma() || parser.parseKeyword(name) || parser.parseEqual() ||
      parser.parseOperandList(operands, AsmParser::Delimiter::Square));
}

LogicalResult verifyDimension(Operation *op, Value view, Value dimension) {
  int64_t rank = std::ssize(viewShape(view)),
          given = constantOf(dimension).value_or(0);
  return Rules(op).expect(given >= 0 && given < rank,
                          "expects a dimension from 0 to ", rank - 1,
                          ", but has ", given);
}

LogicalResult verifyArrayAccess(Operation *op, LocalArrayType array,
                                ValueRange indices, Type value) {
  if (indices.size() != array.getShape().size())
    return op->emitOpError("expects ")
           << array.getShape().size() << " indices, but has " << indices.size();
  if (value != array.getElementType())
    return op->emitOpError("expects a value of ")
           << array.getElementType() << ", but has " << value;
  return success();
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/GlobalOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerGlobalOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/GlobalOps.cpp.inc"
      >();
}

size_t viewRank(Value view) {
  auto part = view.getDefiningOp<PartitionViewOp>();
  return part ? part.getSizes().size() : viewShape(view).size();
}

ParseResult MakeTensorViewOp::parse(OpAsmParser &parser,
                                    OperationState &state) {
  OpAsmParser::UnresolvedOperand pointer;
  SmallVector<OpAsmParser::UnresolvedOperand> shape, strides;
  TensorViewType type;
  if (parser.parseOperand(pointer) || parseIndexList(parser, "shape", shape) ||
      parseIndexList(parser, "strides", strides) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  if (shape.size() != strides.size())
    return parser.emitError(parser.getNameLoc(), "has ")
           << shape.size() << " extents but " << strides.size() << " strides";
  if (Attribute layout = state.attributes.get("layout");
      layout && !isa<ViewLayoutAttr>(layout))
    return parser.emitError(parser.getNameLoc(), "expects a #pto.layout");
  state.addTypes(type);
  shape.append(strides);
  return failure(parser.resolveOperand(pointer,
                                       PtrType::get(parser.getContext(),
                                                    type.getElementType(),
                                                    AddressSpace::GM),
                                       state.operands) ||
                 parser.resolveOperands(shape,
                                        parser.getBuilder().getIndexType(),
                                        state.operands));
}

void MakeTensorViewOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getPtr() << ", shape = [" << getShape() << "], strides = ["
          << getStrides() << ']';
  printer.printOptionalAttrDict((*this)->getAttrs());
  printer << " : " << Type(getType());
}

LogicalResult MakeTensorViewOp::verify() {
  size_t rank = getType().getShape().size();
  if (getNumOperands() != 1 + 2 * rank)
    return emitOpError("expects ")
           << rank << " extents and strides, but has " << getShape().size();
  return success();
}

ParseResult PartitionViewOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand source;
  SmallVector<OpAsmParser::UnresolvedOperand> offsets, sizes;
  TensorViewType type;
  Type index = parser.getBuilder().getIndexType();
  if (parser.parseOperand(source) ||
      parseIndexList(parser, "offsets", offsets) ||
      parseIndexList(parser, "sizes", sizes) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.parseOptionalArrowTypeList(state.types) ||
      parser.resolveOperand(source, type, state.operands) ||
      parser.resolveOperands(offsets, index, state.operands) ||
      parser.resolveOperands(sizes, index, state.operands))
    return failure();
  setSegments(state, {1, offsets.size(), sizes.size()});
  if (!state.types.empty())
    return success();
  SmallVector<int64_t> shape;
  for (Value size : ArrayRef(state.operands).take_back(sizes.size())) {
    // Nothing has been verified yet, so nothing can be folded.
    auto constant = size.getDefiningOp<arith::ConstantOp>();
    Attribute value = constant ? constant.getProperties().value : nullptr;
    int64_t extent = constantOf(value).value_or(-1);
    shape.push_back(extent >= 0 ? extent : ShapedType::kDynamic);
  }
  state.addTypes(PartitionViewType::get(parser.getContext(), shape,
                                        type.getElementType()));
  return success();
}

void PartitionViewOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getSource() << ", offsets = [" << getOffsets()
          << "], sizes = [" << getSizes() << ']';
  printAttributes(printer, *this);
  printer << " : " << Type(getSource().getType()) << " -> " << Type(getType());
}

LogicalResult IntToPtrOp::verify() {
  if (!elementBytes(getType().getElementType()))
    return emitOpError(
               "expects a pointer to integers of 8 to 64 bits or to floats, "
               "but it is to ")
           << getType().getElementType();
  for (Operation *user : getResult().getUsers())
    if (!isa<LoadScalarOp, StoreScalarOp>(user)) {
      InFlightDiagnostic error =
          user->emitOpError("cannot use the result of 'pto.inttoptr', which is "
                            "for 'pto.load_scalar' "
                            "and 'pto.store_scalar' only");
      error.attachNote(getLoc()) << "the pointer is made here";
      return error;
    }
  return success();
}

LogicalResult CastPtrOp::verify() {
  auto from = dyn_cast<PtrType>(getInput().getType()),
       to = dyn_cast<PtrType>(getType());
  if (!from && !to)
    return emitOpError("expects a pointer on one side, but casts ")
           << getInput().getType() << " to " << getType();
  if (from && to && from.getSpace() != to.getSpace())
    return emitOpError("cannot move a pointer from ")
           << stringifyEnum(from.getSpace()) << " to "
           << stringifyEnum(to.getSpace());
  return success();
}

LogicalResult PartitionViewOp::verify() {
  TensorViewType source = getSource().getType();
  size_t rank = source.getShape().size();
  if (getOffsets().size() != rank || getSizes().size() != rank)
    return emitOpError("expects ")
           << rank << " offsets and sizes, but has " << getOffsets().size()
           << " and " << getSizes().size();
  if (source.getElementType() != getType().getElementType())
    return emitOpError("cannot change the element type");
  if (getType().getShape().size() != rank)
    return success();
  for (auto [size, extent] : llvm::zip(getSizes(), getType().getShape()))
    if (std::optional<int64_t> value = constantOf(size);
        value && ShapedType::isStatic(extent) && *value != extent)
      return emitOpError("has a size of ")
             << *value << " where its type says " << extent;
  return success();
}

/// The library moves all of a window, wherever its view ends.
LogicalResult PartitionViewOp::verifyForTarget() {
  for (auto [dimension, size] : llvm::enumerate(getSizes())) {
    std::optional<int64_t> count = constantOf(size),
                           extent = Term::extent(getSource(), dimension)
                                        .getConstant();
    if (count && extent && *count > *extent)
      return emitOpError("takes ")
             << *count << " elements along dimension " << dimension
             << ", but the view has " << *extent;
  }
  return success();
}

LogicalResult DeclareLocalArrayOp::verify() {
  constexpr int64_t kMaxElements = 1 << 20;
  int64_t elements = 1;
  for (int64_t extent : getType().getShape()) {
    if (extent <= 0 || extent > kMaxElements / elements)
      return emitOpError("expects a static shape of 1 to ")
             << kMaxElements << " elements";
    elements *= extent;
  }
  if (!getType().getElementType().isIntOrFloat())
    return emitOpError("expects integer or floating-point elements");
  return success();
}

LogicalResult LocalArrayGetOp::verify() {
  return verifyArrayAccess(*this, getArray().getType(), getIndices(),
                           getValue().getType());
}

LogicalResult LocalArraySetOp::verify() {
  return verifyArrayAccess(*this, getArray().getType(), getIndices(),
                           getValue().getType());
}

} // namespace tilewright::pto
