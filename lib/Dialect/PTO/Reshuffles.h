//===- Reshuffles.h - Padding, transposing and joining tiles --------------===//
//
// The parts of these ops' descriptions in MoveOps.td that are too long for it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_RESHUFFLES_H
#define TILEWRIGHT_DIALECT_PTO_RESHUFFLES_H

#include "OpSupport.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

Routine padRoutine(TFillPadOp op);
LogicalResult verifyFillPad(TFillPadOp op);
LogicalResult verifyFillPadForTarget(TFillPadOp op);
void addFillPadGuards(TFillPadOp op, SmallVectorImpl<Guard> &guards);
void legalizeFillPad(RewriterBase &rewriter, TFillPadOp op);

TileBufType transposeScratch(TTransOp op);
LogicalResult verifyTranspose(TTransOp op);
LogicalResult verifyTransposeForTarget(TTransOp op);

Routine concatRoutine(TConcatOp op);
Routine indexedConcatRoutine(TConcatIdxOp op);
LogicalResult verifyConcat(TConcatOp op);
LogicalResult verifyIndexedConcat(TConcatIdxOp op);
LogicalResult verifyConcatForTarget(Operation *op);
void legalizeConcat(RewriterBase &rewriter, TConcatOp op);

/// For a routine that reads and writes whole blocks of all its tiles.
void addBlockGuards(Operation *op, SmallVectorImpl<Guard> &guards);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_RESHUFFLES_H
