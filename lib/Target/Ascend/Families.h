//===- Families.h - The families of ops that become calls -----------------===//
//
// Each `lower...` returns whether the op is one of its family.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_FAMILIES_H
#define TILEWRIGHT_TARGET_ASCEND_FAMILIES_H

#include "Lowering.h"

namespace tilewright::ascend {

/// The one rule for regular tile ops: the op's name in capitals, then the
/// destination, then the other operands in order. Irregular ops amend its call.
Call instruction(Lowering &to, Operation *op);
/// The same, for a routine that has a parameter for scratch even on a target
/// that never touches it.
Call withScratch(Lowering &to, Operation *op);
/// For a routine whose form with scratch only a3's hardware library has or
/// needs.
void callWithOptionalScratch(Lowering &to, Value tmp, const Call &without,
                             const Call &with);

/// A tile of factors, or the word that packs one.
Expr scaleOf(Lowering &to, Value scale);

bool lowerCommunication(Lowering &to, Operation *op);
bool lowerGather(Lowering &to, Operation *op);
bool lowerIndexing(Lowering &to, Operation *op);
bool lowerLoadOrStore(Lowering &to, Operation *op);
bool lowerMove(Lowering &to, Operation *op);
bool lowerProduct(Lowering &to, Operation *op);
bool lowerQuantisation(Lowering &to, Operation *op);
bool lowerReshuffle(Lowering &to, Operation *op);
bool lowerScalarState(Lowering &to, Operation *op);
bool lowerSort(Lowering &to, Operation *op);
bool lowerSynchronisation(Lowering &to, Operation *op);
bool lowerTable(Lowering &to, Operation *op);
/// Comes last, since it takes any op that the rule fits.
bool lowerCompute(Lowering &to, Operation *op);

/// Writes the data cache back, before `terminator`.
void flushScalarStores(Lowering &to, Operation *terminator);
/// Writes the scalar pipe's data cache back, and empties it.
void flushDataCache(Lowering &to);
/// The library takes signals and counters as `int32_t` only.
View asSignedWords(View view);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_FAMILIES_H
