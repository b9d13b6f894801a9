//===- Pages.h - What the pages of a report share -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H

#include "tilewright/Transforms/PlanReport.h"

namespace tilewright::pages {

// A chart's frame, in the units of its viewBox.
inline constexpr double kWidth = 1080, kLeft = 60, kRight = 930;
inline constexpr double kCharacterWidth = 6.1;
/// A longer table starts folded, which also spares the browser its layout.
inline constexpr size_t kMaxOpenRows = 32;

/// Users' bytes, as valid UTF-8 with no control characters.
std::string printable(llvm::StringRef bytes);
/// The same, as text that is safe in an element or a quoted attribute.
std::string text(llvm::StringRef bytes);

/// Opens a page, with its style and its heading.
void writeHead(llvm::StringRef title, llvm::raw_ostream &stream);

/// The distance between at most `count` marks on an axis of this length.
int64_t markSpacing(int64_t length, int64_t count);

/// Names are users' text, so anchors are made of numbers. A buffer's is its
/// space's, a dash and its own number.
std::string anchorOf(size_t function, size_t space);

/// The section on a function's pipes. `number` is the function's on the page.
void writeLanes(const FunctionReport &function, size_t number,
                llvm::raw_ostream &stream);

} // namespace tilewright::pages

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_PAGES_H
