//===- ViewTerms.h - What guards say about views of global memory ---------===//

#ifndef TILEWRIGHT_DIALECT_PTO_VIEWTERMS_H
#define TILEWRIGHT_DIALECT_PTO_VIEWTERMS_H

#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// The extent of the last dimension.
inline Term countColumns(Value view) {
  return viewRank(view) ? Term::extent(view, viewRank(view) - 1) : 1;
}

/// The product of all the other extents.
inline Term countRows(Value view) {
  Term rows = 1;
  for (unsigned dim = 0; dim + 1 < viewRank(view); ++dim)
    rows = rows * Term::extent(view, dim);
  return rows;
}

inline Term countElements(Value view) {
  return countRows(view) * countColumns(view);
}

/// Whether the first `rank` dimensions are one run with the given stride.
inline Term isOneRun(Value view, unsigned rank, Term stride) {
  Term holds = 1;
  for (unsigned dim = rank; dim-- > 0;) {
    Term extent = Term::extent(view, dim);
    holds = holds && (extent <= 1 || Term::stride(view, dim) == stride);
    stride = stride * extent;
  }
  return holds;
}

/// Whether the elements lie one after another, in order.
inline Term isDense(Value view) { return isOneRun(view, viewRank(view), 1); }

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_VIEWTERMS_H
