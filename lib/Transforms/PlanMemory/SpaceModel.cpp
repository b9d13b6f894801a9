//===- SpaceModel.cpp - One space, as a planning problem ------------------===//

#include "SpaceModel.h"
#include "tilewright/Planning/Spans.h"
#include "tilewright/Support/Names.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace tilewright {
namespace {

using planning::InPlaceOption;

class ModelBuilder {
public:
  ModelBuilder(SpaceModel &model, const DataFlow &flow)
      : model(model), trace(model.trace), flow(flow), problem(model.problem) {}

  void addBuffers();
  void addPreviousAddresses();
  void addHiddenScratch(const hw::Target &target);
  void addInPlaceOption(const Step &step);

private:
  size_t indexOf(const Touch &touch) const {
    return indices.at(trace.bufferOf(touch).owner);
  }
  /// Where a handle starts, from the start of its owner.
  int64_t offsetInOwner(const Touch &touch) const {
    return touch.referent.window.offset -
           trace.buffers()[trace.bufferOf(touch).owner].base;
  }
  bool mayShare(const Touch &read, const Touch &write) const;

  SpaceModel &model;
  const MemoryTrace &trace;
  const DataFlow &flow;
  planning::SpaceProblem &problem;
  DenseMap<unsigned, size_t> indices;
};

void ModelBuilder::addBuffers() {
  std::vector<packing::Buffer> &buffers = problem.exact.buffers;
  for (auto [index, buffer] : llvm::enumerate(trace.buffers())) {
    if (buffer.allocation.space != model.space || buffer.dynamic)
      continue;
    if (buffer.owner == index) {
      indices[index] = buffers.size();
      model.owners.push_back(index);
      buffers.push_back({{}, buffer.allocation.alignment, {}});
      if (buffer.isGiven())
        buffers.back().fixed = buffer.base;
    }
    int64_t size = buffer.extent().end - trace.buffers()[buffer.owner].base;
    std::vector<packing::Span> spans;
    for (Interval live : flow.liveTicks(index).intervals())
      spans.push_back({live.begin, live.end, size});
    packing::Buffer &owner = buffers[indices.at(buffer.owner)];
    owner.spans = planning::unite(owner.spans, spans);
  }

  // Every buffer needs room for all of itself, if only for a tick of its own.
  problem.ticks = tickDuring(trace.steps().size());
  for (auto [index, buffer] : llvm::enumerate(buffers))
    if (int64_t size = model.source(index).allocation.size;
        buffer.size() < size && !model.isReserve(index)) {
      buffer.spans.push_back({problem.ticks, problem.ticks + 1, size});
      ++problem.ticks;
    }

  ByteSet givenReserves;
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    if (!model.isReserve(index))
      continue;
    const TraceBuffer &reserve = model.source(index);
    buffer.spans = {{0, problem.ticks, reserve.allocation.size}};
    if (buffer.fixed)
      givenReserves =
          givenReserves | ByteSet(reserve.base, reserve.extent().end);
    else
      model.reserved += reserve.allocation.size;
  }
  for (Interval bytes : givenReserves.intervals())
    model.reserved += bytes.size();
}

void ModelBuilder::addPreviousAddresses() {
  for (size_t index = 0; index < model.owners.size(); ++index) {
    const TraceBuffer &buffer = model.source(index);
    auto attr = dyn_cast_or_null<IntegerAttr>(
        buffer.op->getDiscardableAttr(kPreviousAddressAttrName));
    if (!attr || buffer.isGiven() ||
        attr.getValue().ugt(problem.exact.capacity))
      continue;
    problem.previous.resize(model.owners.size());
    problem.previous[index] = attr.getValue().getZExtValue();
  }
}

void ModelBuilder::addHiddenScratch(const hw::Target &target) {
  // With a capacity of the user's own, part of it may be out of reach.
  int64_t size = std::min(target.hiddenScratchSize,
                          problem.exact.capacity - target.hiddenScratchOffset);
  packing::Buffer scratch{{}, 1, target.hiddenScratchOffset};
  for (auto [index, step] : llvm::enumerate(trace.steps()))
    if (step.usesHiddenScratch)
      scratch.spans.push_back({tickDuring(index), tickDuring(index) + 2, size});
  if (size > 0 && !scratch.spans.empty())
    problem.transient = std::move(scratch);
}

bool ModelBuilder::mayShare(const Touch &read, const Touch &write) const {
  if (!read.reads() || !read.certain ||
      offsetInOwner(read) != offsetInOwner(write))
    return false;
  OpOperand *operand = read.access.operand;
  auto authors = dyn_cast_or_null<DenseI32ArrayAttr>(
      operand->getOwner()->getDiscardableAttr(kInPlaceAttrName));
  return (authors && llvm::is_contained(authors.asArrayRef(),
                                        operand->getOperandNumber())) ||
         (read.access.inPlace &&
          read.referent.window.geometry.sameAs(write.referent.window.geometry));
}

void ModelBuilder::addInPlaceOption(const Step &step) {
  auto inSpace = llvm::make_filter_range(step.touches, [&](const Touch &touch) {
    return trace.bufferOf(touch).allocation.space == model.space &&
           !trace.bufferOf(touch).dynamic;
  });
  auto writes = [](const Touch &t) { return t.access.kind == Access::Write; };
  if (llvm::count_if(inSpace, writes) != 1)
    return;
  const Touch &write = *llvm::find_if(inSpace, writes);
  InPlaceOption option{tickDuring(write.step), indexOf(write), {}, {}};
  auto isLiveAt = [&](size_t buffer, int64_t tick) {
    return planning::sizeAt(problem.exact.buffers[buffer], tick) > 0;
  };
  if (!write.certain || isLiveAt(option.result, option.tick - 1))
    return;

  for (const Touch &touch : inSpace)
    if (size_t index = indexOf(touch);
        index != option.result && !llvm::is_contained(option.operands, index))
      option.operands.push_back(index);
  for (size_t operand : option.operands)
    if (!isLiveAt(operand, option.tick + 1) &&
        !(problem.exact.buffers[operand].fixed &&
          problem.exact.buffers[option.result].fixed) &&
        llvm::all_of(inSpace, [&](const Touch &touch) {
          return indexOf(touch) != operand || mayShare(touch, write);
        }))
      option.sources.push_back(operand);
  if (!option.sources.empty())
    problem.inPlace.push_back(std::move(option));
}

/// The handle that stands for a buffer in messages: bare bytes have no type.
Value firstHandle(const TraceBuffer &buffer) {
  Value value = buffer.op->getResult(0);
  if (buffer.allocation.kind == Allocation::Tile &&
      !isa<LocalMemoryType>(value.getType()))
    for (Operation *user : value.getUsers())
      if (isa<BufferOpInterface>(user) && user->getLoc() == value.getLoc())
        return user->getResult(0);
  return value;
}

bool isWrite(OpOperand &use) {
  SmallVector<Access, 4> accesses;
  if (auto op = dyn_cast<AccessOpInterface>(use.getOwner()))
    op.getAccesses(accesses);
  return llvm::any_of(accesses, [&](const Access &access) {
    return access.operand == &use && access.kind == Access::Write;
  });
}

} // namespace

SpaceModel::SpaceModel(const MemoryTrace &trace, const DataFlow &flow,
                       hw::Space space, const hw::Target &target)
    : trace(trace), space(space), name(hw::spaceName(space)) {
  problem.exact.capacity = target.memory(space).capacity;
  ModelBuilder builder(*this, flow);
  builder.addBuffers();
  builder.addPreviousAddresses();
  if (space == hw::Space::Vec)
    builder.addHiddenScratch(target);
  for (const Step &step : trace.steps())
    builder.addInPlaceOption(step);
  for (const TraceRange &loop : trace.loops())
    problem.loops.push_back({tickDuring(loop.begin), tickDuring(loop.end)});
}

std::string SpaceModel::nameOf(size_t index) const {
  Operation *op = source(index).op;
  if (auto name = op->getAttrOfType<StringAttr>("name"))
    return name.str();
  if (StringRef name = userName(op->getResult(0)); !name.empty())
    return name.str();
  if (auto type = dyn_cast<MemRefType>(op->getResult(0).getType()))
    return llvm::formatv("{0}", type);
  Operation *writer = nullptr;
  for (OpOperand &use : firstHandle(source(index)).getUses())
    if (isWrite(use))
      writer = use.getOwner();
  return writer ? ("result of " + writer->getName().stripDialect()).str()
                : "unnamed";
}

Operation *SpaceModel::opAt(int64_t tick) const {
  for (const Step &step :
       llvm::reverse(trace.steps().take_front(stepAt(tick) + 1)))
    if (step.op)
      return step.op;
  return source(0).op;
}

std::vector<int64_t> SpaceModel::pressures() const {
  std::vector<int64_t> bytes(problem.ticks + 1);
  for (const packing::Buffer &buffer : planning::relax(problem).buffers)
    for (const packing::Span &span : buffer.spans) {
      bytes[span.begin] += span.size;
      bytes[span.end] -= span.size;
    }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

bool SpaceModel::lacksRoomForScratch(int64_t budget) const {
  if (!problem.transient)
    return false;
  planning::SpaceProblem without = problem;
  without.transient.reset();
  return planSpace(without, planning::Goal::Speed, budget / 8).outcome ==
         planning::Outcome::Placed;
}

SpaceReport SpaceModel::report(const planning::SpacePlan &plan) const {
  SpaceReport result{name,      problem.exact.capacity, reserved,
                     plan.peak, plan.lowerBound,        {}};
  for (auto [index, buffer] : llvm::enumerate(problem.exact.buffers)) {
    const TraceBuffer &owner = source(index);
    BufferReport &entry = result.buffers.emplace_back();
    entry.name = nameOf(index);
    if (!isReserve(index))
      llvm::raw_string_ostream(entry.type) << firstHandle(owner).getType();
    entry.location = describeLocation(owner.op->getLoc());
    entry.isReserve = isReserve(index);
    entry.isFixed = owner.isGiven();
    entry.offset = plan.offsets[index];
    entry.size = owner.allocation.size;
    SmallVector<Interval> live;
    for (const packing::Span &span : buffer.spans)
      live.push_back(
          {span.begin, std::min(span.end, tickDuring(trace.steps().size()))});
    entry.live = ByteSet::fromIntervals(live).intervals().vec();
  }
  return result;
}

} // namespace tilewright
