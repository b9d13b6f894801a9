//===- Limits.cpp - Refuses input that is too deep or too large -----------===//

#include "tilewright/Driver/Limits.h"
#include "ParserFaults.h"
#include "Tokens.h"
#include "tilewright/Dialect/PTO/BufferOps.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
namespace {

std::string tooDeep() {
  return llvm::formatv("the nesting exceeds the limit of {0} levels",
                       kMaxNesting);
}

std::string tooManyTiles() {
  return llvm::formatv("the file exceeds the limit of {0} tiles", kMaxTiles);
}

bool isTile(StringRef opName) {
  return opName == pto::AllocTileOp::getOperationName() ||
         opName == pto::AllocMultiTileOp::getOperationName() ||
         opName == pto::DeclareTileOp::getOperationName();
}

/// What is wrong with the character that `text` starts with.
std::string describeStray(StringRef text) {
  const llvm::UTF8 *next = text.bytes_begin();
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &code,
                                llvm::strictConversion) != llvm::conversionOK ||
      code == 0)
    return llvm::formatv("unexpected byte 0x{0:X-2}; the file is binary, or "
                         "was not saved as UTF-8",
                         text.bytes().begin()[0]);
  return llvm::formatv("unexpected character U+{0:X-4}{1}; only comments and "
                       "strings may hold more than printable ASCII",
                       code,
                       code == 0xA0     ? " (a no-break space)"
                       : code == 0xFEFF ? " (a byte-order mark)"
                                        : "");
}

/// Measures a text. Whatever else is wrong with it is left to the parser.
class Scanner {
public:
  explicit Scanner(StringRef text) : rest(text) {}

  /// Stops at the first fault, and describes it.
  std::optional<TextFault> run() {
    for (; !rest.empty(); rest = rest.drop_front(length))
      if (std::optional<std::string> fault = scanToken())
        return TextFault{SMLoc::getFromPointer(rest.begin()), *fault};
    return std::nullopt;
  }

private:
  /// What an alias comes to when it is written out.
  struct Extent {
    int64_t depth = 0, ownBytes = 0, otherBytes = 0;
  };

  std::optional<std::string> scanToken();
  std::optional<std::string> scanAlias(StringRef name);
  std::optional<std::string> reach(int64_t levels);

  StringRef rest;
  size_t length = 0;
  /// The brackets that are open. The parser of affine expressions also recurses
  /// at each operator, so the operators inside one count as well.
  SmallVector<char> open;
  std::optional<size_t> affineLevel;
  int64_t operators = 0, tiles = 0;
  llvm::StringMap<Extent> aliases;
  /// The alias that is being defined.
  Extent *alias = nullptr;
  StringRef previous;
};

std::optional<std::string> Scanner::scanToken() {
  StringRef token = rest.take_front(lengthOfToken(rest));
  length = token.size();
  char first = token[0];
  if (isBlank(token))
    return std::nullopt;
  if (!llvm::isPrint(first))
    return describeStray(rest);
  StringRef before = std::exchange(previous, token);
  // Of what can follow a definition, only an op starts with a name or a string.
  if (alias && open.empty() && before != "=" && before != ":" &&
      before != "->" && before != "-" &&
      (llvm::isAlpha(first) || first == '"' || first == '%'))
    alias = nullptr;
  if (alias)
    alias->ownBytes += std::ssize(token);

  if (first == '!' || first == '#')
    return scanAlias(token);
  // In an affine set, `<=` opens nothing and `>=` closes nothing.
  if (StringRef(affineLevel ? "([{" : "([{<").contains(first)) {
    if (before == "affine_map" || before == "affine_set")
      affineLevel = open.size();
    open.push_back(first);
    return reach(operators);
  }
  if (StringRef(")]}>").contains(first) && !open.empty() &&
      (first != '>' || open.back() == '<'))
    open.pop_back();
  if (affineLevel >= open.size())
    affineLevel.reset();
  if (!affineLevel || first == ',')
    operators = 0;
  else if (llvm::is_contained({"+", "-", "*", "mod", "floordiv", "ceildiv"},
                              token))
    return reach(++operators);
  if (isTile(token.trim('"')) && ++tiles > kMaxTiles)
    return tooManyTiles();
  return std::nullopt;
}

std::optional<std::string> Scanner::scanAlias(StringRef name) {
  if (open.empty() && rest.drop_front(length).ltrim().starts_with("=")) {
    alias = &aliases[name];
    return std::nullopt;
  }
  Extent used = aliases.lookup(name);
  if (alias)
    alias->otherBytes += used.ownBytes + used.otherBytes;
  if (alias && alias->otherBytes > kMaxAliasBytes)
    return llvm::formatv("written out, this alias exceeds the limit of {0} MiB",
                         kMaxAliasBytes >> 20);
  return reach(used.depth);
}

std::optional<std::string> Scanner::reach(int64_t levels) {
  int64_t depth = std::ssize(open) + levels;
  if (alias)
    alias->depth = std::max(alias->depth, depth);
  return depth > kMaxNesting ? std::optional(tooDeep()) : std::nullopt;
}

} // namespace

LogicalResult checkText(const llvm::SourceMgr &source, raw_ostream &errors) {
  const llvm::MemoryBuffer &file =
      *source.getMemoryBuffer(source.getMainFileID());
  if (isBytecode(file))
    return success();
  std::optional<TextFault> fault = Scanner(file.getBuffer()).run();
  if (!fault)
    fault = findParserFault(file.getBuffer());
  if (!fault)
    return success();
  // The line is not shown: it may be binary, or as long as the file.
  auto [line, column] = source.getLineAndColumn(fault->position);
  errors << file.getBufferIdentifier() << ':' << line << ':' << column
         << ": error: " << fault->message << '\n';
  return failure();
}

LogicalResult checkLimits(Operation *root) {
  int64_t tiles = 0;
  // A module may be one that the text left out.
  SmallVector<std::pair<Operation *, int64_t>> pending = {{root, -1}};
  while (!pending.empty()) {
    auto [op, depth] = pending.pop_back_val();
    if (depth > kMaxNesting)
      return emitError(op->getLoc(), tooDeep());
    if (isTile(op->getName().getStringRef()) && ++tiles > kMaxTiles)
      return emitError(op->getLoc(), tooManyTiles());
    if (failed(checkVerifiable(op)))
      return failure();
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        pending.emplace_back(&inner, depth + 1);
  }
  return success();
}

} // namespace tilewright
