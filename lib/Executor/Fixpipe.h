//===- Fixpipe.h - What happens to an accumulator on its way out ----------===//

#ifndef TILEWRIGHT_EXECUTOR_FIXPIPE_H
#define TILEWRIGHT_EXECUTOR_FIXPIPE_H

#include "Matrix.h"

namespace tilewright::exec {

/// The unit that clamps, scales and converts an accumulator. One word of 64
/// bits says how it scales a column:
///
///   bits 13 to 31   the factor: an f32 without its low 13 bits
///   bits 32 to 35   for i16, one less than the shift to the right
///   bits 37 to 45   for 8-bit integers, a signed offset
///   bit 46          for 8-bit integers, whether they have a sign
struct Fixpipe {
  /// One for each column, one for all, or none if it does not scale.
  SmallVector<uint64_t, 1> words;
  bool clampsAtZero = false;
  /// The result's type stands in for bit 46.
  bool takesSignFromType = false;

  bool changesValues() const { return clampsAtZero || !words.empty(); }
  Dense apply(const Matrix &accumulator, Rect rect, Element result) const;
};

/// The vector cores whose memory an op writes. It is just `own`, unless the op
/// has an `accToVecMode`.
SmallVector<int, 2> receiversOf(Operation *op, int own);

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_FIXPIPE_H
