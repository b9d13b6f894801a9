//===- VectorRules.h - What the vector unit's routines share --------------===//
//
// A vector routine works through a tile line by line. The lines of a row-major
// tile are its rows. An elementwise op can also take the columns of col-major
// tiles as its lines, or all of a boxed tile as one line.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_VECTORRULES_H
#define TILEWRIGHT_DIALECT_PTO_VECTORRULES_H

#include "Rules.h"
#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::pto {

inline int64_t elementsPerRepeat(Type type) {
  return kRepeatBytes / elementBytes(type);
}

/// The valid part of a tile, as an op sees it.
struct Lines {
  Lines(Value tile, Operation *op);

  Term count, length;
  /// The largest values that those two can have.
  int64_t mostCount, mostLength;
};

/// The bytes from the start of one line of an unboxed tile to the next.
int64_t pitchOf(Value tile);

//===--- Checks -----------------------------------------------------------===//

/// The tiles have the layout of `dst`, so that their lines correspond.
void expectLayoutOf(Rules &rules, Value dst, ValueRange tiles);
/// Refuses unsigned integers, which the target's routine lacks.
void expectSigned(Rules &rules, Operation *op, Value tile);
/// `tmp`, if it is given, has room for `needed`, if that is not null.
void expectScratch(Rules &rules, Value tmp, TileBufType needed);

//===--- Guards -----------------------------------------------------------===//

/// Each tile operand but `exempt` starts on a block.
void requireAllAligned(SmallVectorImpl<Guard> &guards, Operation *op,
                       Value exempt = {});
/// A boxed tile is wholly valid, since a routine takes it as one line.
void requireWholeIfBoxed(SmallVectorImpl<Guard> &guards, Operation *op,
                         Value tile);
/// The routine writes `bytes` of each line of `dst`, rounded up to `unit`. If
/// `dst` is a window, that must not reach the elements beside it.
void requireRoomToRound(SmallVectorImpl<Guard> &guards, Value dst,
                        const Term &bytes, int64_t unit);

//===--- Working in place -------------------------------------------------===//

/// Takes back the claim that any of the op's reads may be in place.
void keepApart(Operation *op, SmallVectorImpl<Access> &accesses);
/// Whether each element of `source` is at the place of its result, if the two
/// tiles start at one address.
bool isInStep(Operation *op, Value source, Value dst);
/// Whether that is so, and the op reads `source` only in place.
bool readsInStep(Operation *op, Value source, Value dst);

//===--- Rewrites ---------------------------------------------------------===//

/// A new automatic tile. The valid extents that `spec` leaves open are those of
/// `model`.
Value allocateTile(OpBuilder &builder, Location loc, TileSpec spec,
                   Value model);
/// A new automatic tile that is like `model`, but for its elements.
Value allocateAs(OpBuilder &builder, Location loc, Value model, Type element);

/// Builds one of the ops that `whole` is rewritten into.
template <typename Op>
Op createPart(OpBuilder &builder, Operation *whole, ValueRange operands) {
  return Op::create(builder, whole->getLoc(), TypeRange(), operands);
}
/// Makes the next part wait for those before it. A function that does its own
/// synchronisation knows nothing of the parts.
void finishParts(OpBuilder &builder, Operation *whole);

/// Removes a `tmp` that the routine would overrun, so that one is supplied. The
/// format's own rules for these ops ask for less than the routines use.
void dropShortScratch(RewriterBase &rewriter, ScratchOpInterface op);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_VECTORRULES_H
