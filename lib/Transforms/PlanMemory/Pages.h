//===- Pages.h - What the pages of a report share -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H

#include "llvm/Support/raw_ostream.h"

#include <string>

namespace tilewright::pages {

/// Users' bytes, as valid UTF-8 with no control characters.
std::string printable(llvm::StringRef bytes);
/// The same, as text that is safe in an element or a quoted attribute.
std::string text(llvm::StringRef bytes);

/// Opens a page, with its style and its heading.
void writeHead(llvm::StringRef title, llvm::raw_ostream &stream);

} // namespace tilewright::pages

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H
