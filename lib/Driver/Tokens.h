//===- Tokens.h - Just enough of MLIR's lexer to check a text -------------===//

#ifndef TILEWRIGHT_LIB_DRIVER_TOKENS_H
#define TILEWRIGHT_LIB_DRIVER_TOKENS_H

#include "llvm/ADT/StringExtras.h"

#include <utility>

namespace tilewright {

inline bool isNamePart(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.';
}

inline size_t lengthOfToken(llvm::StringRef rest) {
  auto until = [&](auto isEnd) {
    return std::min(rest.find_if(isEnd, 1), rest.size());
  };
  if (rest.starts_with("//"))
    return until([](char c) { return c == '\n' || c == '\r'; });
  if (rest.starts_with("->"))
    return 2;
  if (rest[0] == '"')
    return until([isEscaped = false](char c) mutable {
             return !std::exchange(isEscaped, !isEscaped && c == '\\') &&
                    (c == '"' || c == '\n');
           }) +
           1;
  if (llvm::StringRef("!#%^").contains(rest[0]))
    return until([](char c) { return !isNamePart(c) && c != '-'; });
  if (isNamePart(rest[0]))
    return until([](char c) { return !isNamePart(c); });
  return 1;
}

inline bool isBlank(llvm::StringRef token) {
  return llvm::isSpace(token[0]) || token.starts_with("//");
}

inline void skipBlanks(llvm::StringRef &rest) {
  while (!rest.empty() && isBlank(rest))
    rest = rest.drop_front(lengthOfToken(rest));
}

/// Empty at the end of the text.
inline llvm::StringRef takeToken(llvm::StringRef &rest) {
  skipBlanks(rest);
  llvm::StringRef token =
      rest.take_front(rest.empty() ? 0 : lengthOfToken(rest));
  rest = rest.substr(token.size());
  return token;
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_DRIVER_TOKENS_H
