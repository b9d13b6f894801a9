//===- History.cpp - Who last touched each byte ---------------------------===//

#include "History.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {
namespace {

using pto::Pipe;

constexpr int64_t kCacheLineBytes = 64;

/// Such an op moves no data. It takes a slot from the other core, or gives it
/// back, in order with its pipe's work.
bool onlySignals(Operation *op) {
  auto fifo = dyn_cast<pto::FifoOpInterface>(op);
  return fifo && !fifo.isProducer() &&
         cast<pto::PipeOpInterface>(op).getPipe() != Pipe::MTE2;
}

/// Names the pipe of `use`, and as much of its core as differs from `other`.
std::string describePipe(const Use &use, CoreId other) {
  std::string text = stringifyEnum(use.pipe).str();
  if (use.core != other)
    text += use.core.kind == pto::KernelKind::Cube
                ? " of the cube core"
                : " of vector core " + std::to_string(use.core.subBlock);
  if (use.core.block != other.block)
    text += " in block " + std::to_string(use.core.block);
  return text;
}

std::string describeByte(const Touched &touched, int64_t address) {
  if (!touched.memory)
    return llvm::formatv("byte {0} of argument {1}", address - touched.base,
                         touched.argument);
  return llvm::formatv("byte {0} of {1}", address,
                       hw::spaceName(touched.memory->space));
}

} // namespace

auto History::cellsOf(const Touched &touched)
    -> std::pair<Cells::iterator, Cells::iterator> {
  Cells &cells = memories[touched.memory];
  auto cutAt = [&](int64_t address) {
    auto after = cells.upper_bound(address);
    if (after == cells.begin())
      return cells.try_emplace(after, address);
    return cells.try_emplace(after, address, std::prev(after)->second);
  };
  return {cutAt(touched.bytes.begin), cutAt(touched.bytes.end)};
}

bool History::commute(const Past &past, const Past &now,
                      const Touched &touched) const {
  // Two pipes cannot read an accumulator at once.
  if (!past.wrote && !now.wrote)
    return !touched.memory || touched.memory->space != hw::Space::Acc ||
           past.pipe == now.pipe;
  if (past.core == now.core)
    return false;
  // PyPTO has every core of a block store the same scalar.
  if (past.stored && past.stored == now.stored)
    return true;
  if (past.way == Touched::Polled || now.way == Touched::Polled ||
      (past.way == Touched::Atomic && now.way == Touched::Atomic))
    return true;
  // Cores that repeat each other's work write the same values.
  return past.core.block == now.core.block &&
         (past.core.kind == now.core.kind ? crew.areTwins
                                          : past.isCommon && now.isCommon);
}

bool History::isOrdered(const Past &past, const Past &now,
                        const Clock &known) const {
  if (past.core == now.core && past.order > now.order)
    return false;
  if (known[past.lane] >= past.count)
    return true;
  if (past.lane != now.lane)
    return false;
  // a5's vector pipe keeps its ops in order, except for reads that broadcast.
  return now.pipe == Pipe::S || onlySignals(past.op) || onlySignals(now.op) ||
         (now.pipe == Pipe::V && target.arch == hw::Arch::A5 &&
          past.way != Touched::Broadcast);
}

bool History::isHidden(const Past &past, const Past &now, const Clock &known,
                       int64_t address) {
  bool isOwn = past.core == now.core;
  if (!past.wrote ||
      (isOwn && (past.way == Touched::Cached) == (now.way == Touched::Cached)))
    return false;
  int64_t line = address / kCacheLineBytes;
  // Whether the writer has invalidated the line in time for the later access.
  auto isInvalidated = [&] {
    Cache &cache = caches[past.core];
    return llvm::any_of(
        std::array<std::optional<int64_t>, 2>{line, std::nullopt},
        [&](std::optional<int64_t> key) {
          ArrayRef<Use> all = cache.invalidations[key];
          const Use *first =
              std::ranges::upper_bound(all, past.order, {}, &Use::order);
          return first != all.end() &&
                 (isOwn ? first->order < now.order
                        : known[first->lane] >= first->count);
        });
  };
  if (past.way == Touched::Cached && now.way != Touched::Polled &&
      !isInvalidated())
    return true;
  // A store to a stale line would write the rest of it back too.
  if (now.way != Touched::Cached)
    return false;
  if (isOwn)
    return past.way != Touched::Polled && !isInvalidated();
  const std::map<int64_t, int64_t> &fetched = caches[now.core].fetched;
  auto held = fetched.find(line);
  return held != fetched.end() && held->second < past.order;
}

LogicalResult History::check(const Use &use, const Clock &known,
                             const Touched &touched) {
  Past now = {use, touched.writes, touched.way, touched.stored};
  for (auto [cell, end] = cellsOf(touched); cell != end; ++cell)
    for (const Past &past : cell->second) {
      if (commute(past, now, touched))
        continue;
      bool races = !isOrdered(past, now, known);
      if (!races && !isHidden(past, now, known, cell->first))
        continue;
      StringRef earlier = past.wrote ? "write" : "read";
      InFlightDiagnostic error =
          emitError(now.op->getLoc(), races ? "race: '" : "stale cache: '")
          << now.op->getName() << "' on " << describePipe(now, past.core)
          << (now.wrote ? " writes " : " reads ")
          << describeByte(touched, cell->first);
      if (!races)
        error << " with no 'pto.cmo.cacheinvalid' after the ";
      else if (past.core == now.core && past.order > now.order)
        error << " after a later ";
      else
        error << " without waiting for an earlier ";
      error << earlier << " on " << describePipe(past, now.core);
      error.attachNote(past.op->getLoc())
          << "'" << past.op->getName() << "' " << earlier << "s it here";
      return error;
    }
  return success();
}

void History::record(const Use &use, const Touched &touched) {
  Past now = {use, touched.writes, touched.way, touched.stored};
  if (touched.way == Touched::Cached)
    caches[use.core].fetched.emplace(touched.bytes.begin / kCacheLineBytes,
                                     use.order);
  // An access is forgotten once whatever follows the new one must follow it.
  auto isReplaced = [&](const Past &past) {
    if (now.wrote)
      return !commute(past, now, touched);
    return !past.wrote && past.lane == now.lane &&
           (past.way == Touched::Plain || past.way == now.way);
  };
  for (auto [cell, end] = cellsOf(touched); cell != end; ++cell) {
    llvm::erase_if(cell->second, isReplaced);
    cell->second.push_back(now);
  }
}

void History::invalidate(const Use &use, std::optional<int64_t> address) {
  Cache &cache = caches[use.core];
  std::optional<int64_t> line;
  if (address)
    cache.fetched.erase(line.emplace(*address / kCacheLineBytes));
  else
    cache.fetched.clear();
  cache.invalidations[line].push_back(use);
}

} // namespace tilewright::exec
