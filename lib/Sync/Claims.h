//===- Claims.h - What an op reads and writes -----------------------------===//

#ifndef TILEWRIGHT_SYNC_CLAIMS_H
#define TILEWRIGHT_SYNC_CLAIMS_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// Every byte of a space, or every parameter.
inline ByteSet everywhere() { return {0, IndexRange::kUnbounded}; }

/// Whether the type is a view, or a pointer to global memory.
bool isGlobalMemory(Type type);

/// The numbers of the parameters that a pointer or a view may come from.
ByteSet parametersOf(Value operand);

/// A function's ops that pop each FIFO. They are looked for when first needed.
class Pops {
public:
  explicit Pops(const MemoryTrace &trace) : trace(trace) {}

  /// The pops of the FIFO with this id, in text order.
  ArrayRef<Operation *> of(int64_t id);

private:
  const MemoryTrace &trace;
  DenseMap<int64_t, SmallVector<Operation *, 1>> byId;
};

/// Adds the claims of an op that runs on a pipe.
void findClaims(const Item &item, const Step &step, const MemoryTrace &trace,
                Pops &pops, Indices &indices, std::vector<Claim> &claims);

/// If the op hands the `shared` parameters' memory to the other core or takes
/// it over, adds claims on that. The op's signal covers its own pipe only,
/// and nothing that is in the data cache.
void findHandoverClaims(const Item &item, const ByteSet &shared,
                        std::vector<Claim> &claims);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_CLAIMS_H
