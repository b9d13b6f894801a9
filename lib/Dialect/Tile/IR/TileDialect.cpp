//===- TileDialect.cpp - The dialect, its types and attributes ------------===//

#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include "tilewright/Dialect/Tile/TileDialect.cpp.inc"
#include "tilewright/Dialect/Tile/TileDialectEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/Tile/TileDialectTypes.cpp.inc"

namespace tilewright::tile {
namespace {

struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const final {
    if (!isa<LayoutAttr, ViewAttr>(attribute))
      return AliasResult::NoAlias;
    stream << (isa<LayoutAttr>(attribute) ? "layout" : "view");
    return AliasResult::FinalAlias;
  }
};

ParseResult parseTriple(AsmParser &parser, StringRef name, int64_t &a,
                        int64_t &b, int64_t &c) {
  if (failed(parser.parseOptionalKeyword(name)))
    return success();
  return failure(parser.parseLParen() || parser.parseInteger(a) ||
                 parser.parseComma() || parser.parseInteger(b) ||
                 parser.parseComma() || parser.parseInteger(c) ||
                 parser.parseRParen());
}

ParseResult parseSpread(AsmParser &parser, Spread &s) {
  SMLoc loc = parser.getCurrentLocation();
  if (parseTriple(parser, "regs", s.count, s.run, s.step) ||
      parseTriple(parser, "lanes", s.lanes.shift, s.lanes.bits,
                  s.lanes.stride) ||
      parseTriple(parser, "warps", s.warps.shift, s.warps.bits, s.warps.stride))
    return failure();
  if (s.count < 1 || s.run < 1 || !llvm::isUInt<3>(s.lanes.bits) ||
      !llvm::isUInt<3>(s.warps.bits))
    return parser.emitError(loc, "this is no layout of a block");
  return success();
}

void printSpread(AsmPrinter &printer, const Spread &spread) {
  printer << "regs(" << spread.count << ", " << spread.run << ", "
          << spread.step << ')';
  for (auto [name, field] :
       {std::pair("lanes", spread.lanes), std::pair("warps", spread.warps)})
    if (field.bits)
      printer << ' ' << name << '(' << field.shift << ", " << field.bits << ", "
              << field.stride << ')';
}

/// How `arith` names a combiner.
arith::AtomicRMWKind kindOf(Combiner combiner, Type type) {
  using enum arith::AtomicRMWKind;
  static constexpr std::array kIntegers = {addi, muli, maxs, mins, maxu, minu};
  static constexpr std::array kReals = {addf, mulf, maximumf, minimumf};
  auto position = static_cast<size_t>(combiner);
  return isa<FloatType>(type) ? kReals[position] : kIntegers[position];
}

} // namespace

void TileDialect::initialize() {
  addAttributes<ConfigAttr, GuaranteesAttr, LayoutAttr, RoleAttr, ViewAttr>();
  addTypes<PtrType, RingType, SharedType>();
  addInterfaces<Aliases>();
  registerProgramOps();
  registerRingOps();
  registerSharedOps();
  registerValueOps();
}

llvm::hash_code hash_value(const Spread &spread) {
  return llvm::hash_combine(spread.count, spread.run, spread.step,
                            spread.lanes.bits, spread.warps.bits);
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  Spread rows, cols;
  if (parser.parseLess() || parseSpread(parser, rows) ||
      parser.parseKeyword("by") || parseSpread(parser, cols) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), rows, cols);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printSpread(printer, getRows());
  printer << " by ";
  printSpread(printer, getCols());
  printer << '>';
}

LogicalResult ViewAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t, int64_t, ArrayRef<int64_t> rows,
                               ArrayRef<int64_t> cols, bool) {
  if (rows.size() != 4 || cols.size() != 4 || rows[1] < 1 || cols[1] < 1)
    return emitError() << "expected an extent, a box and two strides per axis";
  return success();
}

ViewAttr ViewAttr::of(MLIRContext *context, const Geometry &geometry,
                      int64_t offset, bool swizzled) {
  auto list = [](Axis axis) {
    return std::array{axis.extent, axis.box, axis.outerStride,
                      axis.innerStride};
  };
  return get(context, offset, geometry.elementBytes, list(geometry.rows),
             list(geometry.cols), swizzled);
}

Geometry ViewAttr::getGeometry() const {
  auto axis = [](ArrayRef<int64_t> list) {
    return Axis{list[0], list[1], list[2], list[3]};
  };
  return {axis(getRows()), axis(getCols()), getElementBytes()};
}

int64_t elementBytes(Value tile) {
  return llvm::divideCeil(typeOf(tile).getElementTypeBitWidth(), 8);
}

bool isElementwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() || isa<ConvertOp, MaskOp>(op);
}

bool isZero(Value tile) {
  auto splat = tile.getDefiningOp<SplatOp>();
  return splat && (matchPattern(splat.getScalar(), m_Zero()) ||
                   matchPattern(splat.getScalar(), m_PosZeroFloat()));
}

bool isResize(Operation *op) {
  auto extract = dyn_cast_or_null<ExtractOp>(op);
  return extract && constantOf(extract.getRow()) == 0 &&
         constantOf(extract.getCol()) == 0;
}

void forEachFlow(Operation *op, function_ref<void(Value, Value)> visit) {
  auto each = [&](ValueRange from, ValueRange to) {
    for (auto [a, b] : llvm::zip(from, to))
      if (isTile(a))
        visit(a, b);
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    each(loop.getInitArgs(), loop.getRegionIterArgs());
    each(loop.getYieldedValues(), loop.getRegionIterArgs());
    each(loop.getYieldedValues(), loop.getResults());
  } else if (auto general = dyn_cast<scf::WhileOp>(op)) {
    each(general.getInits(), general.getBeforeArguments());
    each(general.getYieldedValues(), general.getBeforeArguments());
    each(general.getConditionOp().getArgs(), general.getAfterArguments());
    each(general.getConditionOp().getArgs(), general.getResults());
  } else if (isa<scf::IfOp>(op)) {
    for (Region &arm : op->getRegions())
      if (!arm.empty())
        each(arm.front().back().getOperands(), op->getResults());
  }
}

int64_t integerAttr(Operation *op, StringRef name, int64_t otherwise) {
  auto attribute = op->getAttrOfType<IntegerAttr>(name);
  return attribute ? attribute.getInt() : otherwise;
}

bool writesGlobal(Operation *op, Value base) {
  if (base && Guarantees::of(base.getParentBlock()->getParentOp()).aliased)
    base = nullptr;
  return op
      ->walk([&](Operation *inner) {
        return WalkResult(
            success(!isa<StoreOp, StoreBoxOp, StoreEachOp, ArriveOp>(inner) ||
                    (base && inner->getOperand(0) != base)));
      })
      .wasInterrupted();
}

TypedAttr identityOf(Combiner combiner, Type type) {
  OpBuilder builder(type.getContext());
  return arith::getIdentityValueAttr(kindOf(combiner, type), type, builder,
                                     builder.getUnknownLoc());
}

Value combine(OpBuilder &builder, Combiner combiner, Value a, Value b) {
  return arith::getReductionOp(kindOf(combiner, typeOf(a).getElementType()),
                               builder, b.getLoc(), a, b);
}

Value IndexBuilder::resize(Value tile, ArrayRef<int64_t> shape) const {
  Value zero = constant(0);
  return fold<ExtractOp>(typeOf(tile).clone(shape), tile, zero, zero, false);
}

} // namespace tilewright::tile
