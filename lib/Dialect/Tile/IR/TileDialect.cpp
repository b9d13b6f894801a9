//===- TileDialect.cpp - The dialect, its types and attributes ------------===//

#include "Verifiers.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include "tilewright/Dialect/Tile/TileDialect.cpp.inc"
#include "tilewright/Dialect/Tile/TileDialectEnums.cpp.inc"
#include "tilewright/Dialect/Tile/TileInterfaces.cpp.inc"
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

} // namespace

void TileDialect::initialize() {
  addAttributes<ConfigAttr, GuaranteesAttr, LayoutAttr, RoleAttr, ViewAttr>();
  addTypes<PtrType, RingType, SharedType>();
  addInterfaces<Aliases>();
  registerCombiningOps();
  registerGlobalOps();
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

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t bytes) {
  if (bytes < 1)
    return emitError() << "expected at least one byte, but found " << bytes;
  return success();
}

LogicalResult ViewAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t offset, int64_t elementBytes,
                               ArrayRef<int64_t> rows, ArrayRef<int64_t> cols,
                               bool) {
  if (rows.size() != 4 || cols.size() != 4 ||
      std::min({rows[0], rows[1], cols[0], cols[1], elementBytes}) < 1)
    return emitError() << "expected an extent, a box and two strides per axis";
  std::array others = {offset, elementBytes};
  for (int64_t number : llvm::concat<const int64_t>(rows, cols, others))
    if (number < 0 || number > kMostViewNumber)
      return emitError() << "expected numbers from 0 to " << kMostViewNumber
                         << ", but found " << number;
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

bool isNumber(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<IndexType, Float8E4M3FNType, Float8E5M2Type, Float16Type,
             BFloat16Type, Float32Type, Float64Type>(type);
}

bool isTileType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 2 && tensor.getDimSize(0) > 0 &&
         tensor.getDimSize(1) > 0 &&
         (!tensor.getEncoding() || isa<LayoutAttr>(tensor.getEncoding()));
}

int64_t elementBits(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isIndex())
    return 64;
  // The types of other dialects are a byte, or are packed into bytes.
  return type.isIntOrFloat() ? std::max(type.getIntOrFloatBitWidth(), 8U) : 8;
}

const hw::MmaInstruction *findMma(Type operand,
                                  hw::MmaInstruction::Scope scope) {
  std::string name;
  llvm::raw_string_ostream(name) << operand;
  return hw::findMma(scope, name);
}

AxisMap axesOf(Operation *op) {
  if (auto described = dyn_cast<AxesOpInterface>(op))
    return described.getAxes();
  AxisMap axes;
  if (isElementwise(op)) {
    for (Value tile : llvm::make_filter_range(op->getOperands(), isTile))
      for (Value result : op->getResults())
        axes.tieBoth(tile, result);
  } else if (isa<scf::SCFDialect>(op->getDialect())) {
    forEachFlow(op, [&](Value from, Value to) { axes.tieBoth(from, to); });
  } else if (!op->hasTrait<FreeTile>()) {
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (isTile(value))
        axes.mixed.append({{value, 0}, {value, 1}});
  }
  return axes;
}

bool isElementwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         op->hasTrait<ElementwiseTile>();
}

bool isSplatOf(Value tile, TypedAttr constant) {
  auto splat = tile.getDefiningOp<SplatOp>();
  TypedAttr value;
  return splat && matchPattern(splat.getScalar(), m_Constant(&value)) &&
         value == constant;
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
  auto visit = [&](MemoryEffectOpInterface inner) {
    SmallVector<MemoryEffects::EffectInstance, 2> effects;
    inner.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (Value to = effect.getValue();
          to && isa<MemoryEffects::Write>(effect.getEffect()) &&
          isa<PtrType>(to.getType()) && (!base || to == base))
        return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

Value IndexBuilder::splat(ArrayRef<int64_t> shape, TypedAttr constant) const {
  return fold<SplatOp>(RankedTensorType::get(shape, constant.getType()),
                       fold<arith::ConstantOp>(constant));
}

Value IndexBuilder::resize(Value tile, ArrayRef<int64_t> shape) const {
  Value zero = constant(0);
  return fold<ExtractOp>(typeOf(tile).clone(shape), tile, zero, zero, false);
}

} // namespace tilewright::tile
