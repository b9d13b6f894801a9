//===- Accumulators.h - What an accumulator can become on its way out -----===//

#ifndef TILEWRIGHT_DIALECT_PTO_ACCUMULATORS_H
#define TILEWRIGHT_DIALECT_PTO_ACCUMULATORS_H

#include "Rules.h"

namespace tilewright::pto {

/// The pairs of types that the fixpipe converts between. `dst` is a tile or a
/// view, and `scale` may be null. For any other pair the library either fails
/// to build, or copies the bits.
inline void addConversionRules(Rules &rules, Operation *op, Type from,
                               Value dst, Value scale) {
  Type to = elementOf(dst);
  bool toGlobal = !isTile(dst), onA3 = isA3(op);
  bool isKnown = false;
  if (!scale)
    isKnown = (from.isF32() && (to.isF16() || to.isBF16())) ||
              (kindOf(from) == kindOf(to) && (toGlobal || !onA3));
  else if (onA3 && from.isF32())
    isKnown = to.isInteger(8) && (toGlobal || !to.isUnsignedInteger());
  else if (onA3)
    isKnown = kindOf(to) & (kI8 | kF16 | (toGlobal ? 0 : kI16));
  else
    isKnown = (kindOf(to) & (kI8 | kF16 | kBF16)) ||
              (from.isF32() &&
               (isa<HiF8Type>(to) || (to.isF32() && toGlobal) ||
                (isa<Float8E4M3FNType>(to) && (toGlobal || isTile(scale)))));
  rules.expect(isKnown, "cannot turn an accumulator of ", from, " into ", to,
               scale ? " with" : " without", " a scale on ",
               StringRef(getTarget(op).name));
}

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_ACCUMULATORS_H
