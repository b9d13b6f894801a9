//===- PTOTypes.cpp - Syntax, rules and layout of the types ---------------===//

#include "OpSupport.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::pto {
namespace {

ParseResult parseShape(AsmParser &parser, SmallVector<int64_t> &shape,
                       Type &elementType) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseDimensionList(shape) || parser.parseType(elementType))
    return failure();
  if (shape.empty())
    return parser.emitError(loc, "expected at least one dimension");
  return success();
}

void printShape(AsmPrinter &printer, ArrayRef<int64_t> shape,
                Type elementType) {
  printer.printDimensionList(shape);
  printer << 'x' << elementType;
}

template <typename Enum>
ParseResult parseEnum(AsmParser &parser, StringRef what, Enum &value) {
  SMLoc loc = parser.getCurrentLocation();
  std::string word;
  if (parser.parseKeywordOrString(&word))
    return failure();
  std::optional<Enum> parsed = symbolizeEnum<Enum>(word);
  if (!parsed)
    return parser.emitError(loc, "unknown ") << what << " '" << word << "'";
  value = *parsed;
  return success();
}

ParseResult parseValidExtent(AsmParser &parser, int64_t &extent) {
  extent = TileSpec::kDynamic;
  return succeeded(parser.parseOptionalQuestion())
             ? ParseResult(success())
             : parser.parseInteger(extent);
}

ParseResult parseValidShape(AsmParser &parser, TileSpec &spec) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parser.parseDimensionList(shape, true, /*withTrailingX=*/false))
    return failure();
  if (shape.size() != 2)
    return parser.emitError(loc, "a valid shape has two dimensions");
  std::ranges::replace(shape, ShapedType::kDynamic, TileSpec::kDynamic);
  spec.validRows = shape[0];
  spec.validCols = shape[1];
  return success();
}

/// Parses `= value` for one of the keys that both spellings share.
ParseResult parseLayoutField(AsmParser &parser, StringRef key, TileSpec &spec) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseEqual())
    return failure();
  if (key == "blayout")
    return parseEnum(parser, key, spec.blockLayout);
  if (key == "slayout")
    return parseEnum(parser, key, spec.boxLayout);
  if (key == "valid")
    return parseValidShape(parser, spec);
  int64_t *field = llvm::StringSwitch<int64_t *>(key)
                       .Case("fractal", &spec.fractal)
                       .Case("pad", &spec.pad)
                       .Case("compact", &spec.compact)
                       .Default(nullptr);
  if (!field)
    return parser.emitError(loc, "unknown key '") << key << "' in a tile type";
  return parser.parseInteger(*field);
}

ParseResult parseLongForm(AsmParser &parser, TileSpec &spec) {
  auto key = [&](StringRef name) {
    return failure(parser.parseComma() || parser.parseKeyword(name) ||
                   parser.parseEqual());
  };
  if (parser.parseEqual() || parseEnum(parser, "address space", spec.space) ||
      failed(key("dtype")) || parser.parseType(spec.elementType) ||
      failed(key("rows")) || parser.parseInteger(spec.rows) ||
      failed(key("cols")) || parser.parseInteger(spec.cols) ||
      failed(key("v_row")) || parseValidExtent(parser, spec.validRows) ||
      failed(key("v_col")) || parseValidExtent(parser, spec.validCols))
    return failure();
  for (StringRef name : {"blayout", "slayout", "fractal", "pad"})
    if (parser.parseComma() || parser.parseKeyword(name) ||
        parseLayoutField(parser, name, spec))
      return failure();
  if (succeeded(parser.parseOptionalComma()))
    return failure(parser.parseKeyword("compact") ||
                   parseLayoutField(parser, "compact", spec));
  return success();
}

/// With `count`, also takes the key of that name.
ParseResult parseShortForm(AsmParser &parser, TileSpec &spec, int64_t *count) {
  SmallVector<int64_t> shape;
  spec.isOpen = llvm::isDigit(*parser.getCurrentLocation().getPointer());
  if (!spec.isOpen &&
      (parseEnum(parser, "address space", spec.space) || parser.parseComma()))
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  if (parseShape(parser, shape, spec.elementType))
    return failure();
  if (shape.size() != 2 || ShapedType::isDynamicShape(shape))
    return parser.emitError(loc, "a tile has two static dimensions");
  spec.rows = spec.validRows = shape[0];
  spec.cols = spec.validCols = shape[1];
  llvm::StringSet<> seen;
  while (succeeded(parser.parseOptionalComma())) {
    StringRef key;
    loc = parser.getCurrentLocation();
    if (parser.parseKeyword(&key))
      return failure();
    if (!seen.insert(key).second)
      return parser.emitError(loc, "'") << key << "' is given twice";
    if (spec.isOpen && !llvm::is_contained({"valid", "pad", "count"}, key))
      return parser.emitError(loc, "a tile with no memory takes no '")
             << key << "'";
    if (count && key == "count"
            ? parser.parseEqual() || parser.parseInteger(*count)
            : failed(parseLayoutField(parser, key, spec)))
      return failure();
  }
  return success();
}

TileBufType getParsed(AsmParser &parser, SMLoc loc, TileSpec spec) {
  // The target decides this, whatever the text says: see ResolveTarget.
  if (spec.space == AddressSpace::Left)
    spec.blockLayout = BlockLayout::RowMajor;
  return parser.getChecked<TileBufType>(loc, parser.getContext(), spec);
}

} // namespace
} // namespace tilewright::pto

#define GET_TYPEDEF_CLASSES
#include "tilewright/Dialect/PTO/PTOTypes.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilewright/Dialect/PTO/PTOTypes.cpp.inc"
      >();
}

Type PTODialect::parseType(DialectAsmParser &parser) const {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  Type type;
  if (generatedTypeParser(parser, &name, type).has_value())
    return type;
  if (name.starts_with("v") || name == "mask" || name == "align")
    parser.emitError(loc, "type '!pto.")
        << name << "' belongs to the VPTO and VMI back ends, which need the "
        << "vendor's compiler and are not supported";
  else
    parser.emitError(loc, "unknown type '!pto.") << name << "'";
  return {};
}

void PTODialect::printType(Type type, DialectAsmPrinter &printer) const {
  (void)generatedTypePrinter(type, printer);
}

std::pair<int64_t, int64_t> boxShape(const TileSpec &spec) {
  if (spec.boxLayout == BoxLayout::None)
    return {1, 1};
  if (spec.fractal != 512)
    return {16, spec.fractal == 1024 ? 16 : 2};
  int64_t narrow = kBlockBytes / elementBytes(spec.elementType);
  if (spec.boxLayout == BoxLayout::RowMajor)
    return {16, narrow};
  return {narrow, 16};
}

Type elementTypeOf(Type type) {
  return llvm::TypeSwitch<Type, Type>(type)
      .Case<TileBufType, PtrType, TensorViewType, PartitionViewType>(
          [](auto holder) { return holder.getElementType(); })
      .Default(Type());
}

ArrayRef<int64_t> viewShape(Value view) {
  if (auto window = dyn_cast<PartitionViewType>(view.getType()))
    return window.getShape();
  return cast<TensorViewType>(view.getType()).getShape();
}

llvm::hash_code hash_value(const TileSpec &spec) {
  return llvm::hash_combine(spec.space, spec.elementType, spec.rows, spec.cols,
                            spec.validRows, spec.validCols, spec.blockLayout,
                            spec.boxLayout, spec.pad);
}

bool hasOpenTiles(Operation *root) {
  auto isOpen = [](Type type) {
    if (auto slots = dyn_cast<MultiTileBufType>(type))
      type = slots.getSlotType();
    auto tile = dyn_cast<TileBufType>(type);
    return tile && tile.getSpec().isOpen;
  };
  return root
      ->walk([&](Operation *op) {
        return WalkResult(failure(llvm::any_of(op->getResultTypes(), isOpen)));
      })
      .wasInterrupted();
}

bool isPacked(Type type) { return isa<F4E1M2x2Type, F4E2M1x2Type>(type); }

int64_t elementBytes(Type type) {
  if (isa<HiF8Type, F8E8M0Type, F4E1M2x2Type, F4E2M1x2Type>(type))
    return 1;
  if (!type.isIntOrFloat())
    return 0;
  unsigned bits = type.getIntOrFloatBitWidth();
  return llvm::is_contained({8U, 16U, 32U, 64U}, bits) ? bits / 8 : 0;
}

Type TileBufType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  TileSpec spec;
  if (parser.parseLess() ||
      (succeeded(parser.parseOptionalKeyword("loc"))
           ? parseLongForm(parser, spec)
           : parseShortForm(parser, spec, nullptr)) ||
      parser.parseGreater())
    return {};
  return getParsed(parser, loc, spec);
}

void TileBufType::print(AsmPrinter &printer) const {
  TileSpec spec = getSpec();
  auto valid = [](int64_t extent) {
    return extent == TileSpec::kDynamic ? "?" : std::to_string(extent);
  };
  if (spec.isOpen) {
    printer << '<';
    printShape(printer, {spec.rows, spec.cols}, spec.elementType);
    if (spec != wholly(spec))
      printer << ", valid=" << valid(spec.validRows) << 'x'
              << valid(spec.validCols);
    if (spec.pad)
      printer << ", pad=" << spec.pad;
    printer << '>';
    return;
  }
  printer << "<loc=" << stringifyEnum(spec.space)
          << ", dtype=" << spec.elementType << ", rows=" << spec.rows
          << ", cols=" << spec.cols << ", v_row=" << valid(spec.validRows)
          << ", v_col=" << valid(spec.validCols)
          << ", blayout=" << stringifyEnum(spec.blockLayout)
          << ", slayout=" << stringifyEnum(spec.boxLayout)
          << ", fractal=" << spec.fractal << ", pad=" << spec.pad;
  if (spec.compact)
    printer << ", compact=" << spec.compact;
  printer << '>';
}

LogicalResult TileBufType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  TileSpec spec) {
  if (spec.space == AddressSpace::GM)
    return emitError() << "a tile cannot be in gm";
  if (!elementBytes(spec.elementType))
    return emitError() << "a tile cannot hold " << spec.elementType;
  if (spec.rows <= 0 || spec.cols <= 0)
    return emitError() << "a tile's rows and cols must be positive, but are "
                       << spec.rows << " and " << spec.cols;
  if (spec.rows > kMaxTileElements / spec.cols)
    return emitError() << "a tile of " << spec.rows << "x" << spec.cols
                       << " exceeds the limit of " << kMaxTileElements
                       << " elements";
  if (spec.validRows < TileSpec::kDynamic || spec.validRows > spec.rows ||
      spec.validCols < TileSpec::kDynamic || spec.validCols > spec.cols)
    return emitError() << "the valid shape " << spec.validRows << "x"
                       << spec.validCols << " is not within the tile's "
                       << spec.rows << "x" << spec.cols;
  if (!llvm::is_contained({32, 512, 1024}, spec.fractal))
    return emitError() << "fractal must be 32, 512 or 1024, but is "
                       << spec.fractal;
  if (spec.pad < 0 || spec.pad > static_cast<int64_t>(Pad::Min))
    return emitError() << "pad must be from 0 to 3, but is " << spec.pad;
  if (spec.compact < 0 || spec.compact > TileSpec::kRowPlusOne)
    return emitError() << "compact must be from 0 to 2, but is "
                       << spec.compact;
  return success();
}

hw::Space TileBufType::getMemory() const {
  TileSpec spec = getSpec();
  if (spec.space != AddressSpace::Scaling || !holdsScales(spec))
    return toHardware(spec.space);
  return spec.boxLayout == BoxLayout::RowMajor ? hw::Space::LeftScales
                                               : hw::Space::RightScales;
}

std::pair<int64_t, int64_t> TileBufType::getPacking() const {
  if (!isPacked(getElementType()) || getSpace() == AddressSpace::Vec)
    return {1, 1};
  return runsAlongRows(getSpec()) ? std::pair(1, 2) : std::pair(2, 1);
}

Geometry TileBufType::getGeometry() const {
  TileSpec spec = getSpec();
  spec.rows = llvm::divideCeilSigned(spec.rows, getPacking().first);
  spec.cols = llvm::divideCeilSigned(spec.cols, getPacking().second);
  int64_t bytes = elementBytes(spec.elementType);
  auto [boxRows, boxCols] = boxShape(spec);
  bool rowMajor = spec.blockLayout == BlockLayout::RowMajor;
  // A tile that is smaller than a box is not padded to one.
  // The cube core writes whole boxes of an accumulator, however few its rows.
  int64_t storedRows =
      spec.space == AddressSpace::Acc ? roundUp(spec.rows, boxRows) : spec.rows;
  boxRows = std::min(boxRows, storedRows);
  boxCols = std::min(boxCols, spec.cols);
  Geometry geometry{{spec.rows, boxRows}, {spec.cols, boxCols}, bytes};

  bool rowsInside = spec.boxLayout != BoxLayout::ColMajor;
  geometry.rows.innerStride = rowsInside ? boxCols * bytes : bytes;
  geometry.cols.innerStride = rowsInside ? bytes : boxRows * bytes;

  Axis &major = rowMajor ? geometry.rows : geometry.cols;
  Axis &minor = rowMajor ? geometry.cols : geometry.rows;
  int64_t pitch = (rowMajor ? spec.cols : storedRows) +
                  (spec.compact == TileSpec::kRowPlusOne);
  minor.outerStride = boxRows * boxCols * bytes;
  major.outerStride = pitch * major.box * bytes;
  return geometry;
}

int64_t storedBytes(TileBufType type) {
  Geometry geometry = type.getGeometry();
  if (type.getSpace() == AddressSpace::Acc)
    geometry.rows.extent = roundUp(geometry.rows.extent, geometry.rows.box);
  return geometry.footprint();
}

Type MultiTileBufType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  int64_t count = 0;
  Type slot;
  if (parser.parseLess())
    return {};
  if (OptionalParseResult nested = parser.parseOptionalType(slot);
      nested.has_value()) {
    if (failed(*nested) || parser.parseComma() ||
        parser.parseKeyword("count") || parser.parseEqual() ||
        parser.parseInteger(count))
      return {};
  } else {
    TileSpec spec;
    if (parseShortForm(parser, spec, &count))
      return {};
    slot = getParsed(parser, loc, spec);
    if (!slot)
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<MultiTileBufType>(
      loc, parser.getContext(), dyn_cast<TileBufType>(slot), count);
}

void MultiTileBufType::print(AsmPrinter &printer) const {
  printer << '<' << Type(getSlotType()) << ", count=" << getCount() << '>';
}

LogicalResult
MultiTileBufType::verify(function_ref<InFlightDiagnostic()> emitError,
                         TileBufType slot, int64_t count) {
  if (!slot)
    return emitError() << "a multi-buffer's slots must be tiles";
  if (count < 2 || count > 16)
    return emitError() << "count must be from 2 to 16, but is " << count;
  if (slot.getSpec().compact == TileSpec::kRowPlusOne)
    return emitError() << "a multi-buffer cannot have compact=2";
  if (!slot.getElementType().isInteger() &&
      elementBytes(slot.getElementType()) == 1)
    return emitError() << "a multi-buffer cannot hold "
                       << slot.getElementType();
  return success();
}

int64_t MultiTileBufType::getSlotStride() const {
  return llvm::alignTo(storedBytes(getSlotType()),
                       hw::tileAlignment(getSlotType().getMemory()));
}

Geometry MultiTileBufType::getGeometry() const {
  return Geometry::rowMajor(getCount(), storedBytes(getSlotType()), 1,
                            getSlotStride());
}

LogicalResult StructType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Type> fields) {
  for (auto [index, field] : llvm::enumerate(fields))
    if (!isa<StructType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
            field) &&
        !(field.isInteger() && elementBytes(field)))
      return emitError()
             << "expected a struct's field to be an integer of 8 to 64 "
                "bits, f16, bf16, f32, f64 or a struct, but field "
             << index << " is " << field;
  constexpr size_t kMaxFields = 4096;
  SmallVector<Type> all(fields);
  for (size_t i = 0; i < all.size() && all.size() <= kMaxFields; ++i)
    if (auto inner = dyn_cast<StructType>(all[i]))
      llvm::append_range(all, inner.getFields());
  if (all.size() > kMaxFields)
    return emitError()
           << "a struct, with those inside it, exceeds the limit of "
           << kMaxFields << " fields";
  return success();
}

Type PtrType::parse(AsmParser &parser) {
  Type elementType;
  AddressSpace space = AddressSpace::GM;
  if (parser.parseLess() || parser.parseType(elementType))
    return {};
  if (succeeded(parser.parseOptionalComma())) {
    // The hardware's names, in the order of the spaces.
    static constexpr std::array<StringRef, 7> kNames = {
        "ub", "l1", "l0a", "l0b", "l0c", "bt", "fb"};
    if (StringRef name; succeeded(parser.parseOptionalKeyword(&name, kNames)))
      space =
          static_cast<AddressSpace>(llvm::find(kNames, name) - kNames.begin());
    else if (parseEnum(parser, "address space", space))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), elementType, space);
}

void PtrType::print(AsmPrinter &printer) const {
  printer << '<' << getElementType();
  if (getSpace() != AddressSpace::GM)
    printer << ", "
            << (getSpace() == AddressSpace::Vec ? "ub"
                                                : stringifyEnum(getSpace()));
  printer << '>';
}

} // namespace tilewright::pto
