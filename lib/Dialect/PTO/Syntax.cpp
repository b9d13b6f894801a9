//===- Syntax.cpp - The syntax that many ops share ------------------------===//

#include "OpSupport.h"

namespace tilewright::pto {
namespace {

/// Parses what may follow the types of the inputs.
ParseResult parseTrailer(OpAsmParser &parser, OperationState &state,
                         SmallVectorImpl<Value> &ins, bool afterComma) {
  if (!afterComma && failed(parser.parseOptionalKeyword("fp")) &&
      failed(parser.parseOptionalKeyword("pre_quant")))
    return success();
  if (std::string axis;
      afterComma && succeeded(parser.parseOptionalString(&axis))) {
    state.addAttribute("axis", parser.getBuilder().getStringAttr(axis));
    return success();
  }
  OpAsmParser::UnresolvedOperand operand;
  Type type;
  return failure(parser.parseOperand(operand) || parser.parseColonType(type) ||
                 parser.resolveOperand(operand, type, ins));
}

/// Parses `keyword(operands {attributes} : types)`. With `forms`, also what
/// only some ops have.
ParseResult parseGroup(OpAsmParser &parser, StringRef keyword,
                       OperationState &state, SmallVectorImpl<Value> &values,
                       InsOuts *forms = nullptr) {
  SmallVector<OpAsmParser::UnresolvedOperand, 4> operands;
  SmallVector<Type, 4> types;
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseKeyword(keyword) || parser.parseLParen() ||
      parser.parseOperand(operands.emplace_back()))
    return failure();
  // A comma may also stand before the attributes.
  while (succeeded(parser.parseOptionalComma())) {
    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult parsed = parser.parseOptionalOperand(operand);
    if (!parsed.has_value())
      break;
    if (failed(*parsed))
      return failure();
    operands.push_back(operand);
  }
  if (forms)
    forms->noTmp = succeeded(parser.parseOptionalKeyword("no_tmp"));
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseColon())
    return failure();
  bool comma = true;
  while (comma && !(forms && types.size() == operands.size())) {
    if (parser.parseType(types.emplace_back()))
      return failure();
    comma = succeeded(parser.parseOptionalComma());
  }
  return failure(parser.resolveOperands(operands, types, loc, values) ||
                 (forms && parseTrailer(parser, state, values, comma)) ||
                 parser.parseRParen());
}

ParseResult parseGroups(OpAsmParser &parser, OperationState &state,
                        InsOuts &operands, bool hasForms) {
  if (parseGroup(parser, "ins", state, operands.ins,
                 hasForms ? &operands : nullptr) ||
      parseGroup(parser, "outs", state, operands.outs) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  state.addOperands(operands.ins);
  state.addOperands(operands.outs);
  return checkAttributeTypes(parser, state);
}

ParseResult parseKeyValue(OpAsmParser &parser, const Key &key,
                          Attribute &value) {
  if (AddressSpaceAttr space; key.spelling == "location") {
    ParseResult result = parser.parseCustomAttributeWithFallback(space);
    value = space;
    return result;
  }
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

ParseResult checkAttributeTypes(OpAsmParser &parser, OperationState &state) {
  return state.name.verifyInherentAttrs(state.attributes, [&] {
    return parser.emitError(parser.getNameLoc())
           << "'" << state.name.getStringRef() << "' op ";
  });
}

ParseResult parseInsOuts(OpAsmParser &parser, OperationState &state,
                         InsOuts &operands) {
  return parseGroups(parser, state, operands, /*hasForms=*/true);
}

ParseResult parseInsOuts(OpAsmParser &parser, OperationState &state,
                         std::optional<size_t> numIns) {
  InsOuts operands;
  if (parseGroups(parser, state, operands, /*hasForms=*/false))
    return failure();
  if (!numIns && operands.outs.size() != 1)
    return parser.emitError(parser.getNameLoc(), "expected one destination");
  if (numIns && operands.ins.size() != *numIns)
    return parser.emitError(parser.getNameLoc(), "expected ")
           << *numIns << " operands in ins(...), but found "
           << operands.ins.size();
  return success();
}

ParseResult parseWithTrailer(OpAsmParser &parser, OperationState &state) {
  InsOuts given;
  if (parseInsOuts(parser, state, given))
    return failure();
  if (given.outs.size() != 1)
    return parser.emitError(parser.getNameLoc(), "expected one destination");
  return success();
}

void setSegments(OperationState &state, ArrayRef<size_t> sizes) {
  state.attributes.set(
      "operandSegmentSizes",
      DenseI32ArrayAttr::get(state.getContext(),
                             llvm::to_vector_of<int32_t>(sizes)));
}

void printOuts(OpAsmPrinter &printer, ValueRange outs) {
  printer << " outs(" << outs << " : " << outs.getTypes() << ')';
}

void printAttributes(OpAsmPrinter &printer, Operation *op,
                     ArrayRef<StringRef> elided) {
  SmallVector<StringRef, 4> names(elided);
  names.push_back("operandSegmentSizes");
  printer.printOptionalAttrDict(op->getAttrs(), names);
}

void printInsOuts(OpAsmPrinter &printer, Operation *op, bool attributesInside,
                  std::optional<size_t> numIns) {
  OperandRange inputs =
      op->getOperands().take_front(numIns.value_or(op->getNumOperands() - 1));
  printer << " ins(" << inputs;
  if (attributesInside)
    printAttributes(printer, op);
  printer << " : " << inputs.getTypes() << ')';
  printOuts(printer, op->getOperands().drop_front(inputs.size()));
  if (!attributesInside)
    printAttributes(printer, op);
}

ParseResult parseWork(OpAsmParser &parser, Attribute &work) {
  if (OptionalParseResult full = parser.parseOptionalAttribute(work);
      full.has_value())
    return *full;
  work = SyncOpTypeAttr::parse(parser, {});
  return success(work != nullptr);
}

void printWork(OpAsmPrinter &printer, Operation *, Attribute work) {
  printer << work;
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
