//===- Threads.h - Reuse of memory that a workgroup's threads share -------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMREFS_THREADS_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMREFS_THREADS_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// Whether all of a workgroup's threads enter the region, and only they.
bool isWorkgroupScope(Region &scope);

/// Tells which ops all of a workgroup's threads take the same way through. Only
/// inside those can there be a barrier.
class Uniformity {
public:
  explicit Uniformity(Region &scope) : scope(scope) {}

  bool isUniform(Operation *control);

private:
  bool isSameForAll(Value value);

  Region &scope;
  DenseMap<Value, bool> known;
};

bool isWorkgroupBarrier(Operation *op);

/// Keeps each thread from using a buffer while another may still use one that
/// shares its bytes.
void addBarriers(const MemoryTrace &trace, ArrayRef<int64_t> addresses);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMREFS_THREADS_H
