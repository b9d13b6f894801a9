//===- ThreadBlock.cpp - Schedules warps, and reports faults --------------===//

#include "ThreadBlock.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::races {
namespace {

using namespace tile;
using llvm::formatv;

/// All at once, so that values can be swapped.
void assign(Warp &warp, ValueRange to, ValueRange from) {
  auto copies = llvm::map_to_vector(from, [&](Value v) { return warp[v]; });
  auto needed = llvm::map_to_vector(
      from, [&](Value v) { return warp.neededMmas.lookup(v); });
  for (auto [value, words, count] : llvm::zip(to, copies, needed)) {
    warp.values[value] = std::move(words);
    if (isTile(value))
      warp.neededMmas[value] = count;
  }
}

/// Whether `op` reads sums that a `wgmma` is still making. Another may add to
/// them.
bool readsSumsInFlight(const Warp &warp, Operation *op) {
  auto mma = dyn_cast<MmaOp>(op);
  return !warp.mmas.empty() && !isa<MmaWaitOp>(op) &&
         llvm::any_of(mma ? OperandRange(op->getOperands().take_front())
                          : op->getOperands(),
                      [&](Value operand) {
                        return warp.neededMmas.lookup(operand) > warp.endedMmas;
                      });
}

void enter(Warp &warp, Region &region, Operation *otherwise) {
  warp.next = region.empty() || region.front().empty()
                  ? otherwise
                  : &region.front().front();
}

} // namespace

int64_t Warp::integer(Value value, size_t index) const {
  Type type = getElementTypeOrSelf(value);
  const Words &words = (*this)[value];
  return llvm::SignExtend64(words[std::min(index, words.size() - 1)],
                            type.isInteger() ? type.getIntOrFloatBitWidth()
                                             : 64);
}

Cluster::Cluster(Grid &grid, int64_t firstBlock) {
  for (int64_t rank = 0; rank < grid.cluster; ++rank)
    blocks.emplace_back(grid, *this, firstBlock + rank);
}

LogicalResult Cluster::run() {
  for (bool hasMoved = true; std::exchange(hasMoved, false);)
    for (ThreadBlock &block : blocks) {
      hasMoved |= block.step();
      if (failed(block.report(false)))
        return failure();
    }
  return success(llvm::all_of(blocks, [](ThreadBlock &block) {
    return succeeded(block.report(true));
  }));
}

ThreadBlock::ThreadBlock(Grid &grid, Cluster &cluster, int64_t number)
    : grid(grid), cluster(cluster), number(number),
      shared(grid.sharedBytes, std::byte{0xff}), shadow(cluster.shadow) {
  Warp first;
  first.next = &grid.kernel.front().front();
  for (auto [parameter, argument] :
       llvm::zip(grid.kernel.getArguments(), grid.launch.arguments)) {
    uint64_t word = parameter.getArgNumber();
    if (!isa<PtrType>(parameter.getType())) {
      exec::Element element(parameter.getType());
      word = 0;
      element.store(reinterpret_cast<std::byte *>(&word),
                    element.fit(argument.scalar));
    }
    first.values[parameter] = {word};
  }
  for (; first.number < grid.threads / hw::kWarpSize + grid.producers;
       ++first.number) {
    first.agent = cluster.agents++;
    warps.push_back(first);
  }
}

bool ThreadBlock::step() {
  bool hasMoved = false;
  for (Warp &warp : warps)
    while (warp.next && !fault && !isStopped && advance(warp))
      hasMoved = true;
  return hasMoved;
}

LogicalResult ThreadBlock::report(bool isAtRest) {
  if (isStopped)
    return failure();
  if (isAtRest && !fault)
    fault = earlyRead;
  if (isAtRest)
    reportDeadlock();
  if (!fault)
    return success();
  InFlightDiagnostic error = fault->op->emitOpError(fault->message);
  if (fault->other)
    error.attachNote(fault->other->getLoc()) << fault->note;
  return error;
}

/// Runs one op, and returns false if the warp must wait instead.
bool ThreadBlock::advance(Warp &warp) {
  Operation *op = warp.next;
  const exec::Launch &launch = grid.launch;
  isStopped = launch.isInterrupted && launch.isInterrupted();
  // A launch's limit counts each op once, not once for each warp.
  if (warp.number == 0 && ++grid.opsRun == launch.maxOps)
    fail(op, formatv("is still running after {0} ops", launch.maxOps));
  if (shadow.isFull())
    fail(op, "makes too many accesses to check; try smaller sizes");

  if (!runControlFlow(warp, op)) {
    if (launch.checkSync && readsSumsInFlight(warp, op))
      fail(op, formatv("races: in block {0}, warp {1} reads sums that a "
                       "matmul may still be making",
                       number, warp.number));
    Progress progress = Unknown;
    for (auto family : {&ThreadBlock::runSyncOp, &ThreadBlock::runSharedOp,
                        &ThreadBlock::runGlobalOp, &ThreadBlock::runRegisterOp})
      if (progress == Unknown)
        progress = (this->*family)(warp, op);
    if (progress == Blocked)
      return false;
    if (progress == Unknown)
      fail(op, "cannot be in a kernel that is ready for the GPU");
    // A producer's region has no terminator, and the warp ends with it.
    if (warp.next == op)
      warp.next = op->getNextNode();
  }
  ++warp.time;
  return true;
}

bool ThreadBlock::runControlFlow(Warp &warp, Operation *op) {
  auto iterate = [&](scf::ForOp loop, __int128 index, ValueRange carried) {
    if (index >= warp.integer(loop.getUpperBound())) {
      assign(warp, loop.getResults(), carried);
      warp.next = loop->getNextNode();
      return;
    }
    assign(warp, loop.getRegionIterArgs(), carried);
    Value variable = loop.getInductionVar();
    warp.values[variable] = {
        static_cast<uint64_t>(index) &
        llvm::maskTrailingOnes<uint64_t>(8 * wordBytes(variable.getType()))};
    enter(warp, loop.getRegion(), nullptr);
  };
  Operation *parent = op->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (int64_t step = warp.integer(loop.getStep()); step <= 0)
      fail(op, "has a step of " + Twine(step));
    iterate(loop, warp.integer(loop.getLowerBound()), loop.getInitArgs());
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    enter(warp, op->getRegion(!warp.integer(branch.getCondition())),
          op->getNextNode());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    assign(warp, loop.getBeforeArguments(), loop.getInits());
    enter(warp, loop.getBefore(), nullptr);
  } else if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
    auto loop = cast<scf::WhileOp>(parent);
    assign(warp, loop.getAfterArguments(), condition.getArgs());
    assign(warp, loop.getResults(), condition.getArgs());
    warp.next = warp.integer(condition.getCondition())
                    ? &loop.getAfterBody()->front()
                    : loop->getNextNode();
  } else if (!op->hasTrait<OpTrait::IsTerminator>()) {
    return false;
  } else if (auto loop = dyn_cast<scf::ForOp>(parent)) {
    iterate(loop,
            __int128(warp.integer(loop.getInductionVar())) +
                warp.integer(loop.getStep()),
            op->getOperands());
  } else if (auto loop = dyn_cast<scf::WhileOp>(parent)) {
    assign(warp, loop.getBeforeArguments(), op->getOperands());
    enter(warp, loop.getBefore(), nullptr);
  } else {
    assign(warp, parent->getResults(), op->getOperands());
    warp.next = isa<scf::IfOp>(parent) ? parent->getNextNode() : nullptr;
  }
  return true;
}

void ThreadBlock::reportDeadlock() {
  auto stuck = llvm::find_if(warps, [](const Warp &w) { return w.next; });
  if (stuck == warps.end())
    return;
  auto other = llvm::find_if(warps, [&](const Warp &warp) {
    return warp.next && warp.next != stuck->next;
  });
  std::string message =
      formatv("deadlocks: in block {0}, warp {1} waits here for ever", number,
              stuck->number);
  if (other == warps.end())
    return fail(stuck->next,
                message + ", and all others wait here too or have ended");
  fail(stuck->next, message, other->next,
       formatv("warp {0} waits here", other->number));
}

unsigned ThreadBlock::begin(Warp &warp, Event::Kind kind, Operation *buffer) {
  return shadow.add(
      {warp.next, kind, warp.agent, warp.time, warp.agent, warp.time, buffer});
}

std::string ThreadBlock::nameOf(Actor actor) {
  unsigned agent = shadow[actor.event].warp;
  const Warp &warp = warps[agent % warps.size()];
  std::string name = actor.lane == Actor::kWholeWarp
                         ? "warp " + std::to_string(warp.number)
                         : "thread " + std::to_string(warp.thread(actor.lane));
  int64_t block = cluster.blocks[agent / warps.size()].number;
  return block == number ? name : name + " of block " + std::to_string(block);
}

void ThreadBlock::touch(Warp &warp, Actor actor, const std::byte *address,
                        int64_t bytes, function_ref<std::string()> describe) {
  if (!grid.launch.checkSync)
    return;
  std::optional<Actor> other = shadow.touch(actor, warp.known, address, bytes);
  if (!other)
    return;
  static constexpr std::array kVerbs = {"reads", "writes", "updates"};
  const Event &now = shadow[actor.event], &then = shadow[other->event];
  bool isInFlight = then.end == Event::kInFlight || then.agent != then.warp;
  fail(now.op,
       formatv("races: in block {0}, {1} {2} {3}, {4}", number, nameOf(actor),
               kVerbs[now.kind], describe(),
               isInFlight && isa<MmaOp>(then.op)
                   ? "while a matmul may still be in flight"
               : isInFlight ? "while a copy may still be in flight"
                            : "and no barrier or wait orders it with another "
                              "thread's access"),
       then.op,
       formatv("{0} {1} it here, in '{2}'", nameOf(*other), kVerbs[then.kind],
               then.op->getName().getStringRef()));
}

void ThreadBlock::fail(Operation *op, const Twine &message, Operation *other,
                       const Twine &note) {
  if (!fault)
    fault = {op, message.str(), other, note.str()};
}

} // namespace tilewright::races
