//===- VectorCalls.h - What the calls of vector routines share ------------===//
//
// The ops' descriptions say which forms have right code. These families choose
// the `Tile` objects with which a routine takes a path that is right.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_VECTORCALLS_H
#define TILEWRIGHT_TARGET_ASCEND_VECTORCALLS_H

#include "Families.h"
#include "tilewright/Dialect/PTO/Scratch.h"

namespace tilewright::ascend {

bool lowerElementwise(Lowering &to, Operation *op);
bool lowerReduction(Lowering &to, Operation *op);
bool lowerSelection(Lowering &to, Operation *op);

/// The bytes from one row of a row-major view to the next.
inline int64_t pitchOf(const TileView &view) {
  return view.spec.cols * pto::elementBytes(view.spec.elementType);
}

/// The tile as a row-major one: a col-major tile is transposed, and a boxed one
/// becomes a single row.
TileView asRows(Lowering &to, Value tile);
/// The first column of an unboxed view. A col-major one is cut down to that
/// column, since routines step through it by its width.
TileView firstColumn(TileView view);
/// The view, with the valid shape of `model` if it may have another. Routines
/// do nothing, or exchange their operands, where valid shapes differ.
TileView matching(const TileView &view, const TileView &model);
/// The same bits as signed integers, or unsigned ones. Floats stay as they are.
TileView asSigned(const TileView &view);
TileView asUnsigned(const TileView &view);

/// The op's `tmp`, with rows that hold those of `getNeededScratch()`.
TileView scratchRows(Lowering &to, pto::ScratchOpInterface op);
/// The op's `tmp` as it is. If the routine has the parameter, but does not use
/// it here, any tile will do in its place, such as `other`.
Expr scratchOr(Lowering &to, pto::ScratchOpInterface op, const Expr &other);
/// The scalar, converted as C++ does.
Expr scalarAs(Lowering &to, Value scalar, Type element);

/// Gives the part of a view that one call works on.
using Part = function_ref<TileView(const TileView &)>;
using CallOnPart = function_ref<void(Part)>;
/// Makes one call on whole views or, if `condition` holds, one for each row.
void callByRowsIf(Lowering &to, const Term &condition, const Term &rows,
                  CallOnPart call);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_VECTORCALLS_H
