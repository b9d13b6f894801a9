//===- PipeQueues.h - One core's pipes, as asynchronous queues ------------===//
//
// The core hands over each op with the bytes that it really touched. A pipe
// takes its queue as far as the flags let it. Vector clocks record what is sure
// to have finished when an op starts, so one run speaks for every interleaving.
//
// This shares no logic with the pass that inserts synchronisation.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_PIPEQUEUES_H
#define TILEWRIGHT_EXECUTOR_PIPEQUEUES_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include <deque>
#include <map>

namespace tilewright::exec {

/// Bytes that an op has read or written.
struct Touched {
  /// A `hw::Space`, or `hw::kNumSpaces` plus the position of an argument.
  size_t memory;
  Interval bytes;
  bool writes;
};

/// Each method reports the first fault, with both places.
class PipeQueues {
public:
  explicit PipeQueues(const hw::Target &target) : target(target) {}

  LogicalResult issue(pto::PipeOpInterface op, std::vector<Touched> touched);
  LogicalResult issue(pto::FlagOpInterface op, int64_t event);
  LogicalResult issue(pto::BarrierOpInterface op);
  /// At the function's return.
  LogicalResult finish() const;

private:
  static constexpr unsigned kPipes = static_cast<unsigned>(pto::Pipe::All);
  /// For each pipe, how many of its ops have finished.
  using Clock = std::array<int64_t, kPipes>;

  struct Entry {
    enum Kind : uint8_t { Work, Set, Wait, Barrier } kind;
    Operation *op;
    /// Its place in program order.
    int64_t order;
    pto::Flag flag = {};
    std::vector<Touched> touched = {};
  };
  struct Use {
    Operation *op = nullptr;
    unsigned pipe = 0;
    int64_t count = 0, order = 0;
  };
  /// The history of the bytes from its key up to the next cell's.
  struct Cell {
    Use write;
    /// The latest on each pipe.
    SmallVector<Use, 2> reads;
  };
  using Cells = std::map<int64_t, Cell>;
  struct Raised {
    Operation *op;
    Clock clock;
  };

  LogicalResult enqueue(pto::Pipe pipe, Entry entry);
  LogicalResult runWork(const Entry &entry, unsigned first);
  LogicalResult check(const Use &earlier, bool wrote, const Entry &entry,
                      unsigned pipe, const Touched &touched,
                      int64_t address) const;
  LogicalResult checkNotBlocked(Operation *at) const;
  std::pair<Cells::iterator, Cells::iterator> cellsOf(const Touched &touched);

  const hw::Target &target;
  std::array<std::deque<Entry>, kPipes> queues;
  /// What each pipe's next op can count on.
  std::array<Clock, kPipes> known = {};
  Clock started = {};
  std::map<pto::Flag, Raised> raised;
  std::map<size_t, Cells> memories;
  int64_t issued = 0;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_PIPEQUEUES_H
