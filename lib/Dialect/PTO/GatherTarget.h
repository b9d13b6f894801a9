//===- GatherTarget.h - What the library's gathers and scatters demand ----===//

#ifndef TILEWRIGHT_DIALECT_PTO_GATHERTARGET_H
#define TILEWRIGHT_DIALECT_PTO_GATHERTARGET_H

#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// Each is `Pipe::S` for the forms that the library's routine gets wrong. Those
/// are written as loops over the elements.
Pipe gatherPipe(TGatherOp op);
Pipe gatherBlocksPipe(TGatherBOp op);

LogicalResult verifyGatherForTarget(TGatherOp op);
void guardGather(TGatherOp op, SmallVectorImpl<Guard> &guards);
bool gathersInPlace(TGatherOp op, Value source);

LogicalResult verifyGatherBlocksForTarget(TGatherBOp op);
void guardGatherBlocks(TGatherBOp op, SmallVectorImpl<Guard> &guards);

LogicalResult verifyScatterForTarget(TScatterOp op);
void guardScatter(TScatterOp op, SmallVectorImpl<Guard> &guards);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_GATHERTARGET_H
