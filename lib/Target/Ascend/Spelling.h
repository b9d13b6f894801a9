//===- Spelling.h - The library's names for types and enumerators ---------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_SPELLING_H
#define TILEWRIGHT_TARGET_ASCEND_SPELLING_H

#include "Expr.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::ascend {

/// Empty if C++ has no such scalar.
StringRef scalarName(Type type);
std::string pointerName(Type elementType,
                        pto::AddressSpace space = pto::AddressSpace::GM);

/// A handle's type as the library can declare it. That has no static valid
/// extent of zero, so those become dynamic.
pto::TileSpec declarable(pto::TileSpec spec);
/// The library counts 4-bit floats by the value, where the format's `vec` tiles
/// count them by the pair. This is the factor for rows, 0, or for columns.
int64_t valuesPerElement(const pto::TileSpec &spec, unsigned dimension);
/// `Tile<...>`, and a short name that suggests it.
std::string tileName(const pto::TileSpec &spec);
std::string tileNickname(const pto::TileSpec &spec);

inline bool fitsIn(const pto::TileSpec &inner, const pto::TileSpec &outer) {
  return inner.rows <= outer.rows && inner.cols <= outer.cols;
}

/// What a `vector<4xi16>` is: how many pairs a merge took from each list.
inline constexpr StringLiteral kMergeCountsName = "MrgSortExecutedNumList";

/// Every view has this rank in the library.
inline constexpr size_t kViewRank = 5;
/// `GlobalTensor<...>`. Entries that are not constants are dynamic.
std::string viewName(Type elementType, ArrayRef<Expr> shape,
                     ArrayRef<Expr> strides, pto::ViewLayout layout);

/// `Scope::case`, where `cases` are in the order of our own enumeration.
template <typename Enum>
Expr enumerator(StringRef scope, Enum value, ArrayRef<StringRef> cases) {
  return (scope + "::" + cases[static_cast<size_t>(value)]).str();
}
Expr enumerator(StringRef scope, pto::Phase value);
Expr enumerator(pto::AtomicType value);
Expr enumerator(pto::CmpMode value);
Expr enumerator(pto::ReluMode value);
inline Expr boolean(bool value) { return value ? "true" : "false"; }

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_SPELLING_H
