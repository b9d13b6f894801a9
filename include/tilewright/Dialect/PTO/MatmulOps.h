//===- MatmulOps.h - Matrix products --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MATMULOPS_H
#define TILEWRIGHT_DIALECT_PTO_MATMULOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {
/// The elements along K that share a scale, and the unit of K in such a
/// product.
inline constexpr int64_t kScaleGroup = 32, kScaledDepth = 64;
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MatmulOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_MATMULOPS_H
