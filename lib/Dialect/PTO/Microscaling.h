//===- Microscaling.h - What microscaled products need of other ops -------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MICROSCALING_H
#define TILEWRIGHT_DIALECT_PTO_MICROSCALING_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {

/// The product does not take the address of its scales, but derives it from its
/// factor's. So `tget_scale_addr` must come before `fill`, which writes them.
void bindScales(RewriterBase &rewriter, Operation *fill);

/// The factor at whose address `fill` puts its scales, or null.
OpOperand *findBoundFactor(Operation *fill);

/// The product rounds K up, so the tiles that fill its factors get zeros there.
void zeroDepthTails(RewriterBase &rewriter, MatmulOpInterface product);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_MICROSCALING_H
