//===- LocalMoves.h - Copies between on-chip tiles ------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_LOCALMOVES_H
#define TILEWRIGHT_DIALECT_PTO_LOCALMOVES_H

#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// What `tmov`, `textract` and `tinsert` have in common.
struct LocalMove {
  enum Kind : uint8_t { Copy, Extract, Insert };
  static LocalMove of(Operation *op);

  Operation *op;
  Kind kind;
  /// The scale may be null.
  Value src, dst, scale;
  /// Where the part starts: in the source of an extraction, and in the
  /// destination of an insertion.
  Term row, col;
  std::optional<AccToVecMode> mode;
  bool clamps;

  AddressSpace from() const { return tileType(src).getSpace(); }
  AddressSpace to() const { return tileType(dst).getSpace(); }
  /// Whether each vector core gets half of an accumulator.
  bool splits() const { return mode >= AccToVecMode::SplitM; }
  /// The tile whose valid region moves.
  Value part() const { return kind == Insert || splits() ? src : dst; }
  Term rows() const { return Term::validRows(part(), op); }
  Term cols() const { return Term::validCols(part(), op); }
  /// Whether the part is one element by its type, which the scalar pipe moves.
  bool isOneElement() const;
};

LogicalResult verifyForTarget(const LocalMove &move);
void addGuards(const LocalMove &move, SmallVectorImpl<Guard> &guards);
void legalize(RewriterBase &rewriter, const LocalMove &move);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_LOCALMOVES_H
