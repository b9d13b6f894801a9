//===- Routine.cpp - Dealing blocks out to threads ------------------------===//

#include "tilewright/Target/CPU/Routine.h"
#include "Builder.h"
#include "Threads.h"
#include "tilewright/Dialect/Tile/Combiners.h"

#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <mutex>
#include <thread>

namespace tilewright::cpu {

/// A thread takes runs of neighbouring blocks, which stream through memory.
/// With this many runs for each, one that is held up does not keep the others
/// waiting.
static constexpr int64_t kRunsPerThread = 16;

/// Primitives cover the reductions and scans that have a short form. Any other
/// region is run as elementwise ops on whole tiles.
static bool needsExpansion(tile::CombiningOpInterface op) {
  return isa<tile::AccumulateOp>(op) || !op.getCombiner();
}

FailureOr<Routine> Routine::translate(func::FuncOp function, bool checked) {
  if (failed(check(function)))
    return failure();
  OwningOpRef<func::FuncOp> copy;
  if (function
          .walk([](tile::CombiningOpInterface op) {
            return WalkResult(failure(needsExpansion(op)));
          })
          .wasInterrupted()) {
    copy = function = function.clone();
    tile::expandCombiningOps(function, needsExpansion);
  }
  Builder builder(function, checked);
  if (failed(translateBody(builder, function.front())))
    return failure();
  auto code = std::make_shared<Code>(builder.finish());
  code->copy = std::move(copy);
  Routine executable;
  executable.code = std::move(code);
  return executable;
}

std::optional<Fault> Routine::run(int64_t blocks, int64_t threads,
                                  ArrayRef<exec::Argument> arguments,
                                  function_ref<bool()> isInterrupted) const {
  if (arguments.size() != code->parameters.size())
    return Fault{code->function,
                 llvm::formatv("takes {0} arguments, but {1} were given",
                               code->parameters.size(), arguments.size())};
  if (blocks < 0 || threads < 1)
    return Fault{
        code->function,
        llvm::formatv("cannot run {0} blocks on {1} threads", blocks, threads)};
  if (blocks == 0)
    return std::nullopt;

  threads = code->isSerial ? 1 : std::min(threads, blocks);
  uint64_t length = llvm::divideCeil(blocks / threads, kRunsPerThread);
  // A fault moves the end down to its block. Those before it still run, so the
  // fault that is left is the same on every run.
  std::atomic<uint64_t> next = 0, end = blocks;
  std::optional<Fault> first;
  std::mutex faulting;
  std::atomic<bool> isStopped = false;
  auto mustStop = [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller && isInterrupted())
      isStopped = true;
    return isStopped.load();
  };
  auto work = [&] {
    Frame frame(*code, blocks, arguments, mustStop);
    for (uint64_t start; (start = next.fetch_add(length)) < end;)
      for (uint64_t block = start; block < start + length && block < end;
           ++block)
        if (std::optional<Fault> fault = frame.runBlock(block)) {
          std::scoped_lock lock(faulting);
          if (block < end) {
            end = block;
            first = std::move(fault);
          }
        }
  };
  runTogether(threads, work, mustStop);
  return first;
}

} // namespace tilewright::cpu
