//===- PipeQueues.cpp - One core's pipes, as asynchronous queues ----------===//

#include "PipeQueues.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {
namespace {

using pto::Pipe;

unsigned number(Pipe pipe) { return static_cast<unsigned>(pipe); }

std::string describe(pto::Flag flag) {
  return llvm::formatv("event {0} from {1} to {2}", flag.id,
                       stringifyEnum(flag.from), stringifyEnum(flag.to));
}

} // namespace

LogicalResult PipeQueues::issue(pto::PipeOpInterface op,
                                std::vector<Touched> touched, bool isCommon) {
  for (pto::Flag flag : op.getLibraryFlags())
    if (auto found = raised.find(flag); found != raised.end()) {
      InFlightDiagnostic error = emitError(op.getLoc(), "flag clash: '")
                                 << op->getName() << "' uses " << describe(flag)
                                 << " itself, but it is set";
      error.attachNote(found->second.op->getLoc()) << "set here";
      return error;
    }
  return enqueue(op.getPipe(),
                 {Entry::Work, op, {}, std::move(touched), isCommon});
}

LogicalResult PipeQueues::issue(pto::FlagOpInterface op, int64_t event) {
  if (event < 0 || event >= hw::kEventIds)
    return emitError(op.getLoc(), "there is no event ") << event;
  pto::Flag flag = {op.getSrcPipe(), op.getDstPipe(), static_cast<int>(event)};
  return enqueue(op.sets() ? flag.from : flag.to,
                 {op.sets() ? Entry::Set : Entry::Wait, op, flag});
}

LogicalResult PipeQueues::issue(pto::BarrierOpInterface op) {
  return op.getPipe() == Pipe::All
             ? drain(op)
             : enqueue(op.getPipe(), {Entry::Barrier, op});
}

void PipeQueues::invalidate(Operation *op, std::optional<int64_t> address) {
  unsigned scalar = number(Pipe::S);
  history.invalidate({op, core, Pipe::S, firstLane + scalar, ++started[scalar],
                      history.nextOrder()},
                     address);
}

LogicalResult PipeQueues::announce(Operation *op, Pipe pipe, Token token) {
  if (pipe == Pipe::All && failed(drain(op)))
    return failure();
  // The scalar pipe issues the signal, and so has done its own earlier work.
  return enqueue(pipe == Pipe::All ? Pipe::S : pipe,
                 {.kind = Entry::Announce,
                  .op = op,
                  .clock = finishedWith(number(Pipe::S)),
                  .token = std::move(token)});
}

LogicalResult PipeQueues::hear(Operation *op, Pipe pipe,
                               ArrayRef<Token> tokens) {
  Entry entry = {Entry::Hear, op};
  for (const Token &token : tokens)
    entry.clock.learn(**token);
  for (unsigned each = 0; each < kPipes; ++each)
    if ((pipe == Pipe::All || each == number(pipe)) &&
        failed(enqueue(static_cast<Pipe>(each), entry)))
      return failure();
  return success();
}

LogicalResult PipeQueues::drain(Operation *op) {
  Clock all;
  for (unsigned pipe = 0; pipe < kPipes; ++pipe)
    all.learn(finishedWith(pipe));
  known.fill(all);
  return checkNotBlocked(op);
}

Clock PipeQueues::finishedWith(unsigned pipe) const {
  Clock clock = known[pipe];
  clock.learn(firstLane + pipe, started[pipe]);
  return clock;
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

LogicalResult PipeQueues::enqueue(Pipe to, Entry entry) {
  Operation *op = entry.op;
  entry.order = history.nextOrder();
  queues[number(to)].push_back(std::move(entry));
  auto canRun = [&](const std::deque<Entry> &queue) {
    return !queue.empty() && (queue.front().kind != Entry::Wait ||
                              raised.contains(queue.front().flag));
  };
  for (bool moved = true; std::exchange(moved, false);)
    for (auto [pipe, queue] : llvm::enumerate(queues))
      for (; canRun(queue); queue.pop_front(), moved = true)
        if (failed(run(queue.front(), pipe)))
          return failure();
  // The scalar pipe issues the ops, so nothing comes to its rescue.
  return queues[number(Pipe::S)].empty() ? success() : checkNotBlocked(op);
}

LogicalResult PipeQueues::run(const Entry &entry, unsigned pipe) {
  switch (entry.kind) {
  case Entry::Work:
    return runWork(entry, pipe);
  case Entry::Set:
    if (auto [first, isNew] =
            raised.insert({entry.flag, {entry.op, finishedWith(pipe)}});
        !isNew) {
      InFlightDiagnostic error =
          emitError(entry.op->getLoc(), "flag set twice: ")
          << describe(entry.flag) << " has not been waited for";
      error.attachNote(first->second.op->getLoc()) << "first set here";
      return error;
    }
    break;
  case Entry::Wait:
    known[pipe].learn(raised.extract(entry.flag).mapped().clock);
    break;
  case Entry::Barrier:
    known[pipe].learn(firstLane + pipe, started[pipe]);
    break;
  case Entry::Announce:
    entry.token->emplace(finishedWith(pipe)).learn(entry.clock);
    break;
  case Entry::Hear:
    known[pipe].learn(entry.clock);
    break;
  }
  return success();
}

LogicalResult PipeQueues::runWork(const Entry &entry, unsigned first) {
  auto useOn = [&](unsigned pipe) {
    return Use{entry.op,         core,          static_cast<Pipe>(pipe),
               firstLane + pipe, started[pipe], entry.order,
               entry.isCommon};
  };
  for (const Touched &touched : entry.touched)
    if (failed(history.check(useOn(first), known[first], touched)))
      return failure();

  unsigned last = number(cast<pto::PipeOpInterface>(entry.op).getLastPipe());
  // A routine that goes on to another pipe sets a flag on its first.
  if (last != first)
    known[last].learn(finishedWith(first));
  ++started[last];
  for (const Touched &touched : entry.touched)
    history.record(useOn(last), touched);
  return success();
}

} // namespace tilewright::exec
