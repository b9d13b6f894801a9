//===- TableOps.h - Indexed global memory ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_TABLEOPS_H
#define TILEWRIGHT_DIALECT_PTO_TABLEOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {

/// Whether each of `indices` names a row of `tile`, and not an element.
bool indexesRows(std::optional<Coalesce> coalesce, Value indices, Value tile);

/// Whether the scalar pipe moves `tile`'s elements, or reads its indices from
/// global memory.
bool movesScalars(Value tile, bool byRow);

} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/TableOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_TABLEOPS_H
