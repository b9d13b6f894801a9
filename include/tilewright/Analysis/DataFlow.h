//===- DataFlow.h - Reaching writes, and liveness -------------------------===//
//
// From each read, walks back along every path until writes have supplied all of
// its bytes. The writes that it meets are the read's sources, and the steps
// between a source and the read are when the buffer is live.
//
// A write ends the walk only for the bytes that it is sure to write, or if its
// run-time place and extents are the same expressions as the read's. So does a
// loop, for the bytes that it fills. No path is followed through a branch that
// the read's own conditions rule out. Bytes that no write reaches are
// undefined, and keep nothing alive.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_DATAFLOW_H
#define TILEWRIGHT_ANALYSIS_DATAFLOW_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// Time is counted in ticks, two to a step: while it runs, and just after.
inline int64_t tickDuring(unsigned step) { return 2 * int64_t(step); }
inline unsigned stepAt(int64_t tick) { return tick / 2; }

/// A write that may supply a read. Of several equal reads of one handle, only
/// the first after the write is sure to be listed.
struct Flow {
  const Touch *write;
  const Touch *read;
  /// The read may also need bytes that are older than this write.
  bool partial;
};

class DataFlow {
public:
  explicit DataFlow(const MemoryTrace &trace);

  ArrayRef<Flow> flows() const { return allFlows; }
  /// The ticks at which a buffer is in use or holds data that will be read.
  const ByteSet &liveTicks(unsigned buffer) const { return live[buffer]; }

private:
  std::vector<Flow> allFlows;
  std::vector<ByteSet> live;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_DATAFLOW_H
