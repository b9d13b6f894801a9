//===- ParserFaults.h - Mistakes that MLIR 22 does not survive ------------===//

#ifndef TILEWRIGHT_LIB_DRIVER_PARSERFAULTS_H
#define TILEWRIGHT_LIB_DRIVER_PARSERFAULTS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/SMLoc.h"

namespace tilewright {

struct TextFault {
  SMLoc position;
  std::string message;
};

/// The first mistake in `text` that would crash the parser.
std::optional<TextFault> findParserFault(StringRef text);

/// Refuses an op that would crash its own verifier.
LogicalResult checkVerifiable(Operation *op);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_DRIVER_PARSERFAULTS_H
