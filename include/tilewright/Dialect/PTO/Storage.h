//===- Storage.h - Where a handle's elements lie --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_STORAGE_H
#define TILEWRIGHT_DIALECT_PTO_STORAGE_H

#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// The lines in one of the cube core's boxes, and the bytes in each.
inline constexpr int64_t kBoxRows = 16, kBoxLineBytes = 32;

struct Storage {
  /// The handle that the views on the way to this one start from.
  Value root;
  /// The handle's type as the library has to be told it: see `windowSpec`.
  TileSpec spec;
  Geometry geometry;
  /// In bytes, from the start of `root`.
  Term offset;
  /// It is a subview that is smaller than its parent.
  bool isWindow = false;

  /// Where it starts in its space, if that is given and constant.
  std::optional<int64_t> getAddress() const;
  /// Whether its rows, or columns, are further apart than they are long.
  bool hasGaps() const;
};

/// A handle that control flow passes on is laid out like the first that it may
/// stand for, and is its own root.
Storage getStorage(Value handle);

/// Whether nothing writes the automatic tile behind a handle, whose contents
/// are therefore undefined, however they are read.
bool isNeverWritten(Value handle);

/// The smallest tile that has `parent`'s strides and holds `window`. The
/// library takes a tile's strides from its extents, and treats some of its
/// bytes beyond the valid ones as its own.
TileSpec windowSpec(const TileSpec &parent, const TileSpec &window);

/// The type with its lines as long as the library demands: whole blocks, or
/// whole boxes. A function's parameter is laid out so, since a caller in C++
/// can pass nothing else.
TileSpec withWholeLines(TileSpec spec);

/// The bytes from a tile's start to one of its elements. `geometry` is that of
/// the handle, whose type says how its indices are packed.
Term byteOffset(TileBufType type, const Geometry &geometry, const Term &row,
                const Term &col);

/// Demands that a `vec` tile starts on a 32-byte block, as every routine does
/// but those of the scalar pipe.
void requireAligned(SmallVectorImpl<Guard> &guards, Value tile, StringRef role);

/// Demands that a routine which writes whole blocks leaves the rest of a
/// window's parent alone.
void requireWholeBlocks(SmallVectorImpl<Guard> &guards, Value tile,
                        StringRef role);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_STORAGE_H
