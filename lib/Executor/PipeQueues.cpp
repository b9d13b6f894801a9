//===- PipeQueues.cpp - One core's pipes, as asynchronous queues ----------===//

#include "PipeQueues.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {
namespace {

using pto::Pipe;

unsigned number(Pipe pipe) { return static_cast<unsigned>(pipe); }

StringRef nameOf(unsigned pipe) {
  return stringifyEnum(static_cast<Pipe>(pipe));
}

std::string describe(pto::Flag flag) {
  return llvm::formatv("event {0} from {1} to {2}", flag.id,
                       stringifyEnum(flag.from), stringifyEnum(flag.to));
}

template <typename Clock>
void learn(Clock &clock, const Clock &other) {
  for (auto [own, given] : llvm::zip(clock, other))
    own = std::max(own, given);
}

/// Such an op moves no data. It takes a slot from the other core, or gives it
/// back, in order with its pipe's work.
bool onlySignals(Operation *op) {
  auto fifo = dyn_cast<pto::FifoOpInterface>(op);
  return fifo && !fifo.isProducer() &&
         cast<pto::PipeOpInterface>(op).getPipe() != Pipe::MTE2;
}

} // namespace

LogicalResult PipeQueues::issue(pto::PipeOpInterface op,
                                std::vector<Touched> touched) {
  for (pto::Flag flag : op.getLibraryFlags())
    if (auto found = raised.find(flag); found != raised.end()) {
      InFlightDiagnostic error = emitError(op.getLoc(), "flag clash: '")
                                 << op->getName() << "' uses " << describe(flag)
                                 << " itself, but it is set";
      error.attachNote(found->second.op->getLoc()) << "set here";
      return error;
    }
  return enqueue(op.getPipe(),
                 {Entry::Work, op, ++issued, {}, std::move(touched)});
}

LogicalResult PipeQueues::issue(pto::FlagOpInterface op, int64_t event) {
  if (event < 0 || event >= hw::kEventIds)
    return emitError(op.getLoc(), "there is no event ") << event;
  pto::Flag flag = {op.getSrcPipe(), op.getDstPipe(), static_cast<int>(event)};
  return enqueue(op.sets() ? flag.from : flag.to,
                 {op.sets() ? Entry::Set : Entry::Wait, op, ++issued, flag});
}

LogicalResult PipeQueues::issue(pto::BarrierOpInterface op) {
  if (op.getPipe() != Pipe::All)
    return enqueue(op.getPipe(), {Entry::Barrier, op, ++issued});
  known.fill(started);
  return checkNotBlocked(op);
}

LogicalResult PipeQueues::finish() const {
  if (failed(checkNotBlocked(nullptr)))
    return failure();
  if (raised.empty())
    return success();
  const auto &[flag, setter] = *raised.begin();
  return emitError(setter.op->getLoc(), "flag left set: nothing waits for ")
         << describe(flag) << " before the function returns";
}

/// For when nothing more is issued until the pipes have emptied.
LogicalResult PipeQueues::checkNotBlocked(Operation *at) const {
  const Entry *oldest = nullptr;
  for (const std::deque<Entry> &queue : queues)
    if (!queue.empty() && (!oldest || queue.front().order < oldest->order))
      oldest = &queue.front();
  if (!oldest)
    return success();
  InFlightDiagnostic error = emitError(oldest->op->getLoc(), "deadlock: ")
                             << describe(oldest->flag) << " is never set";
  for (const Entry &entry : queues[number(oldest->flag.from)])
    if (entry.kind == Entry::Set && entry.flag == oldest->flag) {
      error.attachNote(entry.op->getLoc())
          << "this would set it, but its pipe is waiting too";
      break;
    }
  if (at && at != oldest->op)
    error.attachNote(at->getLoc()) << "the core stops here";
  return error;
}

LogicalResult PipeQueues::enqueue(Pipe to, Entry issuedEntry) {
  Operation *op = issuedEntry.op;
  queues[number(to)].push_back(std::move(issuedEntry));
  for (bool moved = true; std::exchange(moved, false);)
    for (auto [pipe, queue] : llvm::enumerate(queues))
      for (; !queue.empty(); queue.pop_front(), moved = true) {
        const Entry &entry = queue.front();
        auto flag = raised.find(entry.flag);
        if (entry.kind == Entry::Work) {
          if (failed(runWork(entry, pipe)))
            return failure();
        } else if (entry.kind == Entry::Barrier) {
          known[pipe][pipe] = started[pipe];
        } else if (entry.kind == Entry::Wait) {
          if (flag == raised.end())
            break;
          learn(known[pipe], flag->second.clock);
          raised.erase(flag);
        } else if (flag == raised.end()) {
          Raised &fresh = raised[entry.flag] = {entry.op, known[pipe]};
          fresh.clock[pipe] = started[pipe];
        } else {
          InFlightDiagnostic error =
              emitError(entry.op->getLoc(), "flag set twice: ")
              << describe(entry.flag) << " has not been waited for";
          error.attachNote(flag->second.op->getLoc()) << "first set here";
          return error;
        }
      }
  // The scalar pipe issues the ops, so nothing comes to its rescue.
  return queues[number(Pipe::S)].empty() ? success() : checkNotBlocked(op);
}

auto PipeQueues::cellsOf(const Touched &touched)
    -> std::pair<Cells::iterator, Cells::iterator> {
  Cells &cells = memories[touched.memory];
  auto cutAt = [&](int64_t address) {
    auto after = cells.upper_bound(address);
    if (after == cells.begin())
      return cells.emplace_hint(after, address, Cell());
    return cells.try_emplace(after, address, std::prev(after)->second);
  };
  return {cutAt(touched.bytes.begin), cutAt(touched.bytes.end)};
}

LogicalResult PipeQueues::runWork(const Entry &entry, unsigned first) {
  // The scalar pipe, and a5's vector pipe, keep their own ops in order.
  known[number(Pipe::S)][number(Pipe::S)] = started[number(Pipe::S)];
  if (target.arch == hw::Arch::A5)
    known[number(Pipe::V)][number(Pipe::V)] = started[number(Pipe::V)];

  for (const Touched &touched : entry.touched)
    for (auto [cell, end] = cellsOf(touched); cell != end; ++cell) {
      if (failed(check(cell->second.write, true, entry, first, touched,
                       cell->first)))
        return failure();
      // Two pipes cannot read an accumulator at once.
      bool isAcc = touched.memory == static_cast<size_t>(hw::Space::Acc);
      for (const Use &read : cell->second.reads)
        if ((touched.writes || (isAcc && read.pipe != first)) &&
            failed(check(read, false, entry, first, touched, cell->first)))
          return failure();
    }

  unsigned last = number(cast<pto::PipeOpInterface>(entry.op).getLastPipe());
  learn(known[last], known[first]);
  Use use = {entry.op, last, ++started[last], entry.order};
  for (const Touched &touched : entry.touched)
    for (auto [cell, end] = cellsOf(touched); cell != end; ++cell) {
      auto &[write, reads] = cell->second;
      llvm::erase_if(reads, [&](const Use &read) {
        return touched.writes || read.pipe == last;
      });
      (touched.writes ? write : reads.emplace_back()) = use;
    }
  return success();
}

LogicalResult PipeQueues::check(const Use &earlier, bool wrote,
                                const Entry &entry, unsigned pipe,
                                const Touched &touched, int64_t address) const {
  if (!earlier.op)
    return success();
  bool ordered = known[pipe][earlier.pipe] >= earlier.count ||
                 (earlier.pipe == pipe &&
                  (onlySignals(earlier.op) || onlySignals(entry.op)));
  if (ordered && earlier.order < entry.order)
    return success();

  std::string memory =
      touched.memory < hw::kNumSpaces
          ? std::string(hw::spaceName(static_cast<hw::Space>(touched.memory)))
          : "argument " + std::to_string(touched.memory - hw::kNumSpaces);
  InFlightDiagnostic error = emitError(entry.op->getLoc(), "race: '")
                             << entry.op->getName() << "' on " << nameOf(pipe)
                             << (touched.writes ? " writes" : " reads")
                             << " byte " << address << " of " << memory;
  error << (earlier.order < entry.order ? " without waiting for an earlier "
                                        : " after a later ")
        << (wrote ? "write" : "read") << " on " << nameOf(earlier.pipe);
  error.attachNote(earlier.op->getLoc())
      << "'" << earlier.op->getName() << (wrote ? "' writes" : "' reads")
      << " it here";
  return error;
}

} // namespace tilewright::exec
