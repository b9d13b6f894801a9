//===- ElementwiseRules.h - The library's elementwise routines ------------===//
//
// What ElementwiseOps.td says of the hardware, where that takes more than a
// line.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ELEMENTWISERULES_H
#define TILEWRIGHT_DIALECT_PTO_ELEMENTWISERULES_H

#include "VectorRules.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"

namespace tilewright::pto {

/// The rules that all share: types, layouts, valid shapes and the size of
/// `tmp`.
Rules elementwiseRules(ElementwiseOpInterface op, Kinds onA3, Kinds onA5);
void guardElementwise(SmallVectorImpl<Guard> &guards,
                      ElementwiseOpInterface op);

/// Integers are divided on the scalar pipe, and a5 does not hand back from it.
Routine divideRoutine(ElementwiseOpInterface op);
/// Whether the op is on a3, and computes on floats.
bool isRealOnA3(ElementwiseOpInterface op);
/// Whether the op is on a3, and computes on integers.
bool isIntegerOnA3(ElementwiseOpInterface op);

/// A tile for all that the op writes.
TileBufType resultScratch(ElementwiseOpInterface op);
/// A bit for each element, and a row for the mask's address.
TileBufType maskScratch(ElementwiseOpInterface op);
TileBufType remainderScratch(ElementwiseOpInterface op);
/// What a3 spreads a col-major vector into. Null if it spreads none.
TileBufType spreadScratch(ElementwiseOpInterface op);

/// Rewrites an op of two steps, which the hardware's library lacks, as two ops.
void splitSteps(RewriterBase &rewriter, ElementwiseOpInterface op);
void legalizeAbs(RewriterBase &rewriter, TAbsOp op);
void legalizeRelu(RewriterBase &rewriter, TReluOp op);
void legalizeRemainder(RewriterBase &rewriter, ElementwiseOpInterface op);
void legalizeRowVector(RewriterBase &rewriter, ElementwiseOpInterface op);

// ConvertRules.cpp

/// The numbers in one element.
int64_t lanesOf(Value tile);
TileBufType convertScratch(TCvtOp op);
LogicalResult verifyConvertForTarget(TCvtOp op);
void guardConvert(SmallVectorImpl<Guard> &guards, TCvtOp op);
void legalizeConvert(RewriterBase &rewriter, TCvtOp op);
bool convertsInPlace(TCvtOp op);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_ELEMENTWISERULES_H
