//===- CorePairs.h - What passes between cube and vector cores ------------===//

#ifndef TILEWRIGHT_SYNC_COREPAIRS_H
#define TILEWRIGHT_SYNC_COREPAIRS_H

#include "tilewright/Dialect/PTO/Cores.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright::sync {

/// A way in which one kind of core can hold up the other.
struct Channel {
  enum Kind : uint8_t {
    /// A FIFO's full slots, and its free ones.
    Full,
    Free,
    /// A `syncall` of both kinds of core.
    Barrier,
    /// All other signals together, whatever their ids.
    Signal
  };
  Kind kind;
  uint32_t fifo = 0;
  bool cubeToVector = false;

  auto operator<=>(const Channel &) const = default;
};

/// The channel that an op waits on, and the one that it then signals on.
struct Handover {
  std::optional<Channel> receives = {}, sends = {};
};
Handover handoverOf(Operation *op);

/// What a cube core and its vector cores run, which may be one function.
struct CorePair {
  FunctionOpInterface cube, vector;
  /// The numbers of the parameters that one writes and the other touches.
  ByteSet sharedParameters;
};

/// The module's pairs that have any shared parameters.
SmallVector<CorePair, 1> findCorePairs(ModuleOp module);

/// Accesses by the two kinds of core to the same bytes of global memory.
struct CoreRace {
  struct Side {
    Operation *op;
    pto::KernelKind core;
    bool writes;
  };
  /// In the order of the text.
  Side first, second;
};

/// Finds a race that is evident: the bytes are sure to be the same in some run,
/// and nothing between the cores could order the accesses either way.
std::optional<CoreRace> findCoreRace(const CorePair &pair);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_COREPAIRS_H
