//===- TracePaths.cpp - The paths between a trace's steps -----------------===//

#include "TracePaths.h"
#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {

void PathBuilder::build(MutableArrayRef<Region> regions) {
  openBlock({});
  for (Region &region : regions)
    addRegion(region);
  trace.allBlocks.back().end = nextStep();
}

unsigned PathBuilder::openBlock(ArrayRef<TraceEdge> predecessors) {
  if (!trace.allBlocks.empty())
    trace.allBlocks.back().end = nextStep();
  trace.allBlocks.push_back(
      {nextStep(), 0, llvm::to_vector<2>(predecessors), nullptr, arm});
  trace.allSteps.emplace_back();
  return current();
}

void PathBuilder::addRegion(Region &region) {
  auto enter = [&](auto op, auto add) {
    unsigned begin = nextStep();
    if (addStep(op))
      return;
    (this->*add)(op);
    trace.compounds[op] = {begin, nextStep()};
  };
  visitInOrder(
      region, [&](scf::IfOp branch) { enter(branch, &PathBuilder::addIf); },
      [&](Operation *loop) { enter(loop, &PathBuilder::addLoop); },
      [&](Operation *op) { addStep(op); });
}

bool PathBuilder::addStep(Operation *op) {
  std::optional<Step> step = describe(op);
  if (!step)
    return false;
  step->op = op;
  trace.stepNumbers[op] = nextStep();
  for (Touch &touch : step->touches)
    touch.step = nextStep();
  trace.allSteps.push_back(std::move(*step));
  return true;
}

void PathBuilder::addIf(scf::IfOp branch) {
  std::optional<FirstIterationTest> test = matchFirstIterationTest(branch);
  Value condition = branch.getCondition();
  auto negation = condition.getDefiningOp<arith::XOrIOp>();
  bool isNegated = negation && constantOf(negation.getRhs()).value_or(0) != 0;
  if (isNegated)
    condition = negation.getLhs();

  unsigned before = current(), begin = nextStep();
  const TraceArm *outer = arm;
  SmallVector<TraceEdge, 2> ends;
  for (Region &region : branch->getRegions()) {
    trace.arms.push_back(std::make_unique<TraceArm>(
        TraceArm{condition, region.getRegionNumber() == isNegated, outer}));
    arm = trace.arms.back().get();
    openBlock({{before}});
    if (test && region.getRegionNumber() != test->firstArm) {
      trace.allBlocks.back().notFirstIn = test->loop;
      if (constantTripCount(test->loop) == 1)
        trace.allBlocks.back().predecessors.clear();
    }
    addRegion(region);
    ends.push_back({.from = current(), .arm = arm});
  }
  arm = outer;
  if (test)
    trace.tests.push_back({test->loop, begin, nextStep()});
  openBlock(ends);
}

/// The regions of an op that is not known may run in any order, or not at all.
void PathBuilder::addLoop(Operation *loop) {
  std::optional<int64_t> trips;
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    trips = constantTripCount(counted);
  bool isWhile = isa<scf::WhileOp>(loop);
  SmallVector<TraceEdge, 2> exits;
  if (!isWhile && trips.value_or(0) == 0)
    exits.push_back({current()});

  size_t index = trace.allLoops.size();
  trace.allLoops.push_back({loop, nextStep(), 0});
  unsigned header = openBlock({{current(), loop}});
  for (Region &region : loop->getRegions()) {
    if (isWhile && region.getRegionNumber() == 1)
      openBlock({{current()}});
    else if (!isWhile && loop->getNumRegions() > 1)
      openBlock({{header}});
    addRegion(region);
    if (!isWhile || region.getRegionNumber() == 0)
      exits.push_back({current()});
    if (isWhile ? region.getRegionNumber() == 1 : trips != 1)
      trace.allBlocks[header].predecessors.push_back({current(), loop, true});
  }
  trace.allLoops[index].end = nextStep();
  openBlock(exits);
}

bool TraceArm::excludes(const TraceArm &other) const {
  return holds != other.holds && areEquivalent(condition, other.condition);
}

unsigned MemoryTrace::blockOf(unsigned step) const {
  return std::ranges::upper_bound(allBlocks, step, {}, &TraceBlock::end) -
         allBlocks.begin();
}

SmallVector<const TraceArm *, 4> MemoryTrace::armsAround(unsigned step) const {
  SmallVector<const TraceArm *, 4> around;
  for (const TraceArm *arm = allBlocks[blockOf(step)].arm;
       arm && around.size() < 4; arm = arm->outer)
    around.push_back(arm);
  return around;
}

} // namespace tilewright
