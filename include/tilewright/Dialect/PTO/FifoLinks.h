//===- FifoLinks.h - The two ends of each FIFO ----------------------------===//
//
// A FIFO is declared once for each kind of core. The two declarations may have
// different ids, but must agree on the slots and on the flags between the
// cores. The verifiers and the emitter find both ends here.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FIFOLINKS_H
#define TILEWRIGHT_DIALECT_PTO_FIFOLINKS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {

/// On a FIFO that upstream has lowered: the id that it was declared with.
inline constexpr StringLiteral kFrontendIdAttrName = "__pto.frontend_id";

/// One declaration of a FIFO, and its ops in the order of the text.
struct FifoEnd {
  FifoInitOpInterface init;
  SmallVector<FifoOpInterface> uses;

  bool isCube() const { return getKernelKind(init) == KernelKind::Cube; }
};

/// Ends belong together if they name one reserve or, without any, one id.
struct FifoLink {
  SmallVector<FifoEnd, 2> ends;
  /// Whether the ends were matched by their reserve.
  bool namesReserve = false;
  /// The first of its flags between the cores. It is absent if too few are
  /// free, or if those of its `flag_base` are taken.
  std::optional<int64_t> firstFlag;

  bool isPair() const {
    return ends.size() == 2 && ends[0].isCube() != ends[1].isCube();
  }
  /// Whether each vector core has its own half of every entry.
  bool splits() const;
  /// The pushes, or the pops, whose entries are tiles.
  SmallVector<FifoOpInterface> getTransfers(FifoAction action) const;
};

/// The FIFOs of one module.
class FifoLinks {
public:
  /// `op` is the module, or any op in it.
  explicit FifoLinks(Operation *op);

  ArrayRef<FifoLink> all() const { return links; }
  const FifoLink &of(FifoInitOpInterface init) const;
  /// The FIFOs of which `function` has an end.
  SmallVector<const FifoLink *> in(Operation *function) const;
  /// On a5, a FIFO that is not split reaches the first vector core only. So the
  /// other skips a function that has no other FIFOs, unless the function tells
  /// the two cores apart itself.
  bool usesOneVectorCore(Operation *function) const;

private:
  SmallVector<FifoLink, 2> links;
};

/// Whether the function asks which of its block's vector cores runs it.
bool readsSubBlock(Operation *function);

/// Whether the producer writes straight into the consumer's memory. Otherwise
/// the entries pass through global memory, as they always do on a3.
bool isDirect(FifoInitOpInterface init);

/// The `reserve_buffer` that a consumer buffer comes from, or null.
Operation *findReserveOf(Value buffer);

/// The slots in the consumer's memory.
struct LocalSlots {
  int64_t size, count;
};
/// Those that `init` asks for, made to hold its tiles where that is possible,
/// and then cut down to as many as its reserves hold. That may be none.
LocalSlots fitSlots(FifoInitOpInterface init, const FifoLink &link);

/// The bytes that a pushed or popped tile fills in a slot of the consumer's.
int64_t bytesInSlot(FifoOpInterface transfer);

inline int64_t countFlags(FifoInitOpInterface init) {
  return init.getDirMask() == 3 ? 4 : 2;
}

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_FIFOLINKS_H
