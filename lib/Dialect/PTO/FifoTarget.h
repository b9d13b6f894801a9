//===- FifoTarget.h - What the library's FIFOs demand of one op -----------===//
//
// `pto-verify-target` also has rules that span both ends of a FIFO.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FIFOTARGET_H
#define TILEWRIGHT_DIALECT_PTO_FIFOTARGET_H

#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

LogicalResult verifyFifoInitForTarget(FifoInitOpInterface op);
/// Gives the FIFO the slots of `fitSlots`, so that it stays in its reserves.
void legalizeFifoInit(FifoInitOpInterface op, RewriterBase &rewriter);

LogicalResult verifyFifoOpForTarget(FifoOpInterface op);
void guardPush(FifoOpInterface push, SmallVectorImpl<Guard> &guards);
/// a5 copies a vector core's tile into the slot as it is. So a tile of plain
/// rows is first put into the boxes that the cube core reads.
void legalizePush(FifoOpInterface push, RewriterBase &rewriter);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_FIFOTARGET_H
