//===- ParserFaults.cpp - Mistakes that MLIR 22 does not survive ----------===//

#include "ParserFaults.h"
#include "Tokens.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
namespace {

/// Its parser and its verifier list a type for each element of the result, and
/// only then look at the operands.
constexpr StringLiteral kFromElements = "tensor.from_elements";
constexpr StringLiteral kWrongCount = "'tensor.from_elements' needs a static "
                                      "shape, and one operand for each element";

/// Whether `rest` starts with `=`, and then with anything but a list of
/// integers. linalg.broadcast, linalg.reduce and linalg.transpose
/// crash after they report that.
bool assignsBadList(StringRef rest) {
  if (takeToken(rest) != "=")
    return false;
  if (takeToken(rest) != "[")
    return true;
  if (StringRef ahead = rest; takeToken(ahead) == "]")
    return false;
  StringRef token;
  do {
    token = takeToken(rest);
    if (token == "-")
      token = takeToken(rest);
    unsigned radix = token.consume_front("0x") ? 16 : 10;
    if (int64_t value = 0; token.getAsInteger(radix, value))
      return true;
    token = takeToken(rest);
  } while (token == ",");
  return token != "]";
}

/// Of the type that `rest` starts with. It is 0 for anything but a ranked
/// tensor, and the most there is for a dynamic one.
uint64_t elementsOf(StringRef rest, const llvm::StringMap<uint64_t> &aliases) {
  if (StringRef name = takeToken(rest); name != "tensor")
    return aliases.lookup(name);
  if (takeToken(rest) != "<")
    return 0;
  uint64_t elements = 1;
  do {
    skipBlanks(rest);
    if (rest.starts_with("?"))
      return UINT64_MAX;
    if (uint64_t size = 0; !rest.consumeInteger(10, size))
      elements = llvm::SaturatingMultiply(elements, size);
    skipBlanks(rest);
  } while (rest.consume_front("x"));
  return elements;
}

} // namespace

std::optional<TextFault> findParserFault(StringRef text) {
  llvm::StringMap<uint64_t> aliases;
  StringRef rest = text, before;
  // A `tensor.from_elements` whose type is still to come, and its attributes'
  // open braces.
  StringRef untyped;
  int64_t braces = 0;
  for (StringRef token; !(token = takeToken(rest)).empty(); before = token) {
    // After `{` or `,` a word is the name of an attribute.
    bool isKeyword = before != "{" && before != ",";
    if ((token == "dimensions" || token == "permutation") && isKeyword &&
        assignsBadList(rest))
      return TextFault{
          SMLoc::getFromPointer(token.begin()),
          llvm::formatv("'{0}' takes a list of integers, such as [0, 1]",
                        token)};
    if (token == "=" && before.starts_with("!"))
      aliases[before] = elementsOf(rest, aliases);
    if (token == kFromElements && untyped.empty()) {
      untyped = token;
      braces = 0;
    }
    braces += int(token == "{") - int(token == "}");
    if (braces < 0)
      untyped = {};
    if (untyped.empty() || token != ":" || braces != 0)
      continue;
    // The parser counts exactly, once the list is no longer than the text.
    if (elementsOf(rest, aliases) > text.size())
      return TextFault{SMLoc::getFromPointer(untyped.begin()),
                       kWrongCount.str()};
    untyped = {};
  }
  return std::nullopt;
}

LogicalResult checkVerifiable(Operation *op) {
  if (op->getName().getStringRef() != kFromElements || op->getNumResults() != 1)
    return success();
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type)
    return success();
  uint64_t elements = 1;
  for (int64_t size : type.getShape())
    elements = llvm::SaturatingMultiply(elements, uint64_t(size));
  if (elements != op->getNumOperands())
    return emitError(op->getLoc(), kWrongCount);
  return success();
}

} // namespace tilewright
