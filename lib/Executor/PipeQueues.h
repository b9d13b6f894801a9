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

#include "History.h"

#include <deque>

namespace tilewright::exec {

/// Each method reports the first fault, with both places.
class PipeQueues {
public:
  /// `index` numbers the cores that share the history.
  PipeQueues(History &history, CoreId core, size_t index)
      : core(core), history(history), firstLane(index * kPipes) {}

  /// `isCommon` says that the other kind of core runs the op too.
  LogicalResult issue(pto::PipeOpInterface op, std::vector<Touched> touched,
                      bool isCommon);
  LogicalResult issue(pto::FlagOpInterface op, int64_t event);
  LogicalResult issue(pto::BarrierOpInterface op);
  /// Invalidates the data cache's line at `address`, or else all of it.
  void invalidate(Operation *op, std::optional<int64_t> address);
  /// Fills `token` once the pipe, or all of them, have done their earlier work.
  LogicalResult announce(Operation *op, pto::Pipe pipe, Token token);
  /// Lets the later work of the pipe, or of all, count on what `tokens` say.
  LogicalResult hear(Operation *op, pto::Pipe pipe, ArrayRef<Token> tokens);
  /// At the function's return.
  LogicalResult finish() const;

  const CoreId core;

private:
  static constexpr unsigned kPipes = static_cast<unsigned>(pto::Pipe::All);

  struct Entry {
    enum Kind : uint8_t { Work, Set, Wait, Barrier, Announce, Hear } kind;
    Operation *op;
    pto::Flag flag = {};
    std::vector<Touched> touched = {};
    bool isCommon = false;
    /// What a signal between cores brings, or takes along from the scalar pipe.
    Clock clock = {};
    Token token = {};
    /// Its place in program order.
    int64_t order = 0;
  };
  struct Raised {
    Operation *op;
    Clock clock;
  };

  LogicalResult enqueue(pto::Pipe pipe, Entry entry);
  /// Runs the entry at the front of a queue, which must not be blocked.
  LogicalResult run(const Entry &entry, unsigned pipe);
  LogicalResult runWork(const Entry &entry, unsigned first);
  LogicalResult drain(Operation *op);
  /// What has finished once the pipe has done all that it has started.
  Clock finishedWith(unsigned pipe) const;
  LogicalResult checkNotBlocked(Operation *at) const;

  History &history;
  size_t firstLane;
  std::array<std::deque<Entry>, kPipes> queues;
  /// What each pipe's next op can count on.
  std::array<Clock, kPipes> known;
  std::array<int64_t, kPipes> started = {};
  std::map<pto::Flag, Raised> raised;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_PIPEQUEUES_H
