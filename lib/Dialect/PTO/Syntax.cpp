//===- Syntax.cpp - The syntax that many ops share ------------------------===//

#include "OpSupport.h"

namespace tilewright::pto {
namespace {

/// Parses `keyword(operands {attributes} : types)`.
ParseResult parseGroup(OpAsmParser &parser, StringRef keyword,
                       OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand, 4> operands;
  SmallVector<Type, 4> types;
  SMLoc loc = parser.getCurrentLocation();
  return failure(parser.parseKeyword(keyword) || parser.parseLParen() ||
                 parser.parseOperandList(operands) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseColonTypeList(types) || parser.parseRParen() ||
                 parser.resolveOperands(operands, types, loc, state.operands));
}

/// An attribute of the wrong type would otherwise be dropped without a word.
ParseResult checkAttributeTypes(OpAsmParser &parser, OperationState &state) {
  return state.name.verifyInherentAttrs(state.attributes, [&] {
    return parser.emitError(parser.getNameLoc())
           << "'" << state.name.getStringRef() << "' op ";
  });
}

ParseResult parseKeyValue(OpAsmParser &parser, const Key &key,
                          Attribute &value) {
  if (!key.bits)
    return parser.parseAttribute(value);
  SMLoc loc = parser.getCurrentLocation();
  int64_t number = 0;
  Type ignored;
  if (parser.parseInteger(number) ||
      (succeeded(parser.parseOptionalColon()) && parser.parseType(ignored)))
    return failure();
  if (!llvm::isIntN(key.bits, number))
    return parser.emitError(loc, "'") << key.spelling << "' is out of range";
  Builder &builder = parser.getBuilder();
  value = builder.getIntegerAttr(builder.getIntegerType(key.bits), number);
  return success();
}

} // namespace

ParseResult parseInsOuts(OpAsmParser &parser, OperationState &state) {
  if (parseGroup(parser, "ins", state))
    return failure();
  size_t inputs = state.operands.size();
  SMLoc loc = parser.getCurrentLocation();
  if (parseGroup(parser, "outs", state))
    return failure();
  if (state.operands.size() != inputs + 1)
    return parser.emitError(loc, "expected one destination");
  return failure(parser.parseOptionalAttrDict(state.attributes) ||
                 checkAttributeTypes(parser, state));
}

void printInsOuts(OpAsmPrinter &printer, Operation *op, bool attributesInside) {
  OperandRange inputs = op->getOperands().drop_back();
  Value dst = op->getOperands().back();
  printer << " ins(" << inputs;
  if (attributesInside)
    printer.printOptionalAttrDict(op->getAttrs());
  printer << " : " << inputs.getTypes() << ") outs(" << dst << " : "
          << dst.getType() << ')';
  if (!attributesInside)
    printer.printOptionalAttrDict(op->getAttrs());
}

ParseResult parseKeys(OpAsmParser &parser, ArrayRef<Key> keys,
                      NamedAttrList &attributes) {
  auto parseEntry = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef spelling;
    if (parser.parseKeyword(&spelling) || parser.parseEqual())
      return failure();
    const Key *key = std::ranges::find(keys, spelling, &Key::spelling);
    if (key == keys.end())
      return parser.emitError(loc, "unknown key '") << spelling << "'";
    if (attributes.get(key->attributeName()))
      return parser.emitError(loc, "'") << spelling << "' is given twice";
    Attribute value;
    if (parseKeyValue(parser, *key, value))
      return failure();
    attributes.append(key->attributeName(), value);
    return success();
  };
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Braces,
                                        parseEntry);
}

ParseResult parseKeys(OpAsmParser &parser, ArrayRef<Key> keys,
                      OperationState &state) {
  return failure(parseKeys(parser, keys, state.attributes) ||
                 checkAttributeTypes(parser, state));
}

void printKeys(OpAsmPrinter &printer, ArrayRef<Key> keys,
               function_ref<Attribute(StringRef)> lookup) {
  StringRef separator;
  printer << '{';
  for (const Key &key : keys) {
    Attribute value = lookup(key.attributeName());
    if (!value || (key.spelling == "id" && !cast<IntegerAttr>(value).getInt()))
      continue;
    printer << std::exchange(separator, ", ") << key.spelling << " = ";
    if (key.bits)
      printer << cast<IntegerAttr>(value).getInt();
    else
      printer << value;
  }
  printer << '}';
}

void printKeys(OpAsmPrinter &printer, ArrayRef<Key> keys, Operation *op) {
  printer << ' ';
  printKeys(printer, keys, [&](StringRef name) { return op->getAttr(name); });
}

} // namespace tilewright::pto
