//===- KernelInfo.cpp - What is known and decided about a kernel ----------===//
//
// Each attribute is written as the fields that differ from their defaults:
// `#tile.config<threads = 256, wgmma>`.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <variant>

namespace tilewright::tile {
namespace {

using Grid = std::optional<ThreadGrid>;

template <typename Info>
struct Field {
  StringLiteral name;
  std::variant<bool Info::*, int64_t Info::*, Grid Info::*> member;
};

constexpr std::array<Field<Guarantees>, 6> kGuaranteeFields = {
    {{"blocks", &Guarantees::blocks},
     {"aliased", &Guarantees::aliased},
     {"unaligned", &Guarantees::unaligned},
     {"disjoint", &Guarantees::disjoint},
     {"pdl", &Guarantees::pdl},
     {"aligned_pointers", &Guarantees::alignedPointers}}};
constexpr std::array<Field<Config>, 14> kConfigFields = {
    {{"scheduled", &Config::scheduled},
     {"threads", &Config::threads},
     {"grid", &Config::grid},
     {"residents", &Config::residents},
     {"slots", &Config::slots},
     {"parts", &Config::parts},
     {"choice", &Config::choice},
     {"choices", &Config::choices},
     {"prefetch", &Config::prefetch},
     {"wgmma", &Config::wgmma},
     {"tf32", &Config::tf32},
     {"persistent", &Config::persistent},
     {"cluster", &Config::cluster},
     {"spans_cluster", &Config::spansCluster}}};
constexpr std::array<Field<Role>, 3> kRoleFields = {
    {{"constant", &Role::constant},
     {"scratch", &Role::scratch},
     {"counter", &Role::counter}}};

void printValue(AsmPrinter &, bool) {}
void printValue(AsmPrinter &printer, int64_t value) {
  printer << " = " << value;
}
void printValue(AsmPrinter &printer, const Grid &grid) {
  printer << " = [" << grid->down << ", " << grid->across << ", " << grid->run
          << ']';
}

ParseResult parseValue(AsmParser &, bool &value) {
  value = true;
  return success();
}
ParseResult parseValue(AsmParser &parser, int64_t &value) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseEqual() || parser.parseInteger(value))
    return failure();
  if (value < 0)
    return parser.emitError(loc, "expected a count, but found ") << value;
  return success();
}
ParseResult parseValue(AsmParser &parser, Grid &value) {
  SMLoc loc = parser.getCurrentLocation();
  ThreadGrid &grid = value.emplace();
  if (parser.parseEqual() || parser.parseLSquare() ||
      parser.parseInteger(grid.down) || parser.parseComma() ||
      parser.parseInteger(grid.across) || parser.parseComma() ||
      parser.parseInteger(grid.run) || parser.parseRSquare())
    return failure();
  constexpr int64_t kMost = int64_t(hw::kBlockThreads) * hw::kClusterBlocks;
  for (int64_t each : {grid.down, grid.across, grid.run})
    if (!llvm::isPowerOf2_64(each) || each > kMost)
      return parser.emitError(loc, "expected powers of two, up to ") << kMost;
  return success();
}

template <typename Info, size_t N>
void printFields(AsmPrinter &printer, const Info &info,
                 const std::array<Field<Info>, N> &fields) {
  llvm::ListSeparator comma;
  printer << '<';
  for (const Field<Info> &field : fields)
    std::visit(
        [&](auto member) {
          if (info.*member == Info().*member)
            return;
          printer << StringRef(comma) << field.name;
          printValue(printer, info.*member);
        },
        field.member);
  printer << '>';
}

template <typename Attr, typename Info, size_t N>
Attribute parseFields(AsmParser &parser,
                      const std::array<Field<Info>, N> &fields) {
  Info info;
  auto parseField = [&]() -> ParseResult {
    for (const Field<Info> &field : fields)
      if (succeeded(parser.parseOptionalKeyword(field.name)))
        return std::visit(
            [&](auto member) { return parseValue(parser, info.*member); },
            field.member);
    return parser.emitError(parser.getCurrentLocation(), "expected a field of ")
           << Info::kName;
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseField))
    return {};
  return Attr::get(parser.getContext(), info);
}

template <typename Attr, typename Info>
void attach(const Info &info, Operation *kernel) {
  if (info == Info())
    kernel->removeDiscardableAttr(Info::kName);
  else
    kernel->setDiscardableAttr(Info::kName,
                               Attr::get(kernel->getContext(), info));
}

FunctionOpInterface kernelOf(Value parameter) {
  return cast<FunctionOpInterface>(parameter.getParentBlock()->getParentOp());
}

} // namespace

Guarantees Guarantees::of(Operation *kernel) {
  auto attribute = kernel->getAttrOfType<GuaranteesAttr>(kName);
  return attribute ? attribute.getValue() : Guarantees();
}

Config Config::of(Operation *kernel) {
  auto attribute = kernel->getAttrOfType<ConfigAttr>(kName);
  return attribute ? attribute.getValue() : Config();
}

Role Role::of(Value parameter) {
  auto attribute = kernelOf(parameter).getArgAttrOfType<RoleAttr>(
      cast<BlockArgument>(parameter).getArgNumber(), kName);
  return attribute ? attribute.getValue() : Role();
}

void Guarantees::attachTo(Operation *kernel) const {
  attach<GuaranteesAttr>(*this, kernel);
}

void Config::attachTo(Operation *kernel) const {
  attach<ConfigAttr>(*this, kernel);
}

void Role::attachTo(Value parameter) const {
  unsigned position = cast<BlockArgument>(parameter).getArgNumber();
  if (*this == Role())
    kernelOf(parameter).removeArgAttr(position, kName);
  else
    kernelOf(parameter).setArgAttr(
        position, kName, RoleAttr::get(parameter.getContext(), *this));
}

llvm::hash_code hash_value(const Guarantees &guarantees) {
  return llvm::hash_value(guarantees.blocks);
}
llvm::hash_code hash_value(const Config &config) {
  return llvm::hash_combine(config.threads, config.parts);
}
llvm::hash_code hash_value(const Role &role) {
  return llvm::hash_value(role.scratch);
}

Attribute GuaranteesAttr::parse(AsmParser &parser, Type) {
  return parseFields<GuaranteesAttr>(parser, kGuaranteeFields);
}
Attribute ConfigAttr::parse(AsmParser &parser, Type) {
  return parseFields<ConfigAttr>(parser, kConfigFields);
}
Attribute RoleAttr::parse(AsmParser &parser, Type) {
  return parseFields<RoleAttr>(parser, kRoleFields);
}

void GuaranteesAttr::print(AsmPrinter &printer) const {
  printFields(printer, getValue(), kGuaranteeFields);
}
void ConfigAttr::print(AsmPrinter &printer) const {
  printFields(printer, getValue(), kConfigFields);
}
void RoleAttr::print(AsmPrinter &printer) const {
  printFields(printer, getValue(), kRoleFields);
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  if (isa<FunctionOpInterface>(op) &&
      ((name == Guarantees::kName && isa<GuaranteesAttr>(value)) ||
       (name == Config::kName && isa<ConfigAttr>(value))))
    return success();
  return op->emitOpError("has '")
         << name << "', but the dialect's attributes are a kernel's "
         << "#tile.guarantees and #tile.config, under those names";
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned position,
                                                    NamedAttribute attribute) {
  auto kernel = dyn_cast<FunctionOpInterface>(op);
  if (kernel && attribute.getName() == Role::kName &&
      isa<RoleAttr>(attribute.getValue()) &&
      isa<PtrType>(kernel.getArgumentTypes()[position]))
    return success();
  return op->emitOpError("has '")
         << attribute.getName().getValue() << "' on parameter " << position
         << ", but only a pointer may have an attribute, #tile.role";
}

} // namespace tilewright::tile
