//===- Expressions.h - Scalar types and expressions, as CUDA C++ ----------===//

#ifndef TILEWRIGHT_TARGET_CUDA_EXPRESSIONS_H
#define TILEWRIGHT_TARGET_CUDA_EXPRESSIONS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace tilewright::cuda {

/// The prelude's name for a scalar type. Pointers to types that it lacks are
/// pointers to bytes.
std::string typeName(Type type);

/// The type that a host program passes for a parameter.
std::string hostTypeName(Type type);

/// `text`, with whatever cannot be in an identifier replaced.
std::string identifier(StringRef text);

/// A scalar constant, of its own type.
std::string constant(TypedAttr value);

/// One element of the result of a constant or an elementwise op, given the text
/// of one element of each operand. Nothing if the op is neither.
std::optional<std::string> expression(Operation *op,
                                      ArrayRef<std::string> operands);

std::string stringLiteral(StringRef text);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_EXPRESSIONS_H
