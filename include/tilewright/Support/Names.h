//===- Names.h - The names that users gave their values -------------------===//

#ifndef TILEWRIGHT_SUPPORT_NAMES_H
#define TILEWRIGHT_SUPPORT_NAMES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Value.h"

#include <string>

namespace tilewright {

/// The value's name in the source text, without the `%`, or empty. The parser
/// keeps names as `NameLoc`s.
StringRef sourceName(Value value);

/// The name that the user knows the value by, or empty. For a kernel written in
/// Python that is the variable's, without what PyPTO appends to it.
StringRef userName(Value value);

/// The file that the user wrote a function in: that which a front end names on
/// its ops, or else the input.
StringRef sourceFile(Operation *function);

/// The first file position inside `loc`, as `file:line:column`, or empty.
std::string describeLocation(Location loc);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_NAMES_H
