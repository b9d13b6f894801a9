//===- DataFlow.cpp - Reaching writes, and liveness -----------------------===//

#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Support/Values.h"

namespace tilewright {
namespace {

/// A touch's region along the axes of memory, so that a tile and its transposed
/// alias compare equal.
struct OrientedRegion {
  Geometry geometry;
  Region2D region;

  OrientedRegion(const Geometry &layout, const Touch &touch)
      : geometry(layout), region(touch.access.region) {
    if (geometry.cols.normalized() < geometry.rows.normalized()) {
      geometry = geometry.transposed();
      region = {region.cols, region.rows, region.col, region.row};
    }
  }
};

bool coversAxis(OpFoldResult origin, OpFoldResult extent,
                OpFoldResult innerOrigin, OpFoldResult innerExtent,
                int64_t limit) {
  std::optional<int64_t> outer = constantOf(extent);
  if (outer >= limit)
    return true;
  bool sameOrigin =
      (!origin && !innerOrigin) || areEquivalent(origin, innerOrigin);
  std::optional<int64_t> inner = constantOf(innerExtent);
  return sameOrigin &&
         (outer && inner ? outer >= inner : areEquivalent(extent, innerExtent));
}

bool coversRegion(const OrientedRegion &a, const OrientedRegion &b) {
  return a.geometry.sameAs(b.geometry) &&
         coversAxis(a.region.row, a.region.rows, b.region.row, b.region.rows,
                    a.geometry.rows.extent) &&
         coversAxis(a.region.col, a.region.cols, b.region.col, b.region.cols,
                    a.geometry.cols.extent);
}

/// Whether two handles start at the same byte, and the first ends no sooner.
bool isSamePlace(Value outer, Value inner) {
  if (outer == inner)
    return true;
  auto a = outer.getDefiningOp<BufferOpInterface>(),
       b = inner.getDefiningOp<BufferOpInterface>();
  if (a && b)
    return areEquivalent(a.getAllocation().address,
                         b.getAllocation().address) &&
           a.getAllocation().size >= b.getAllocation().size;
  Operation *x = outer.getDefiningOp<WindowOpInterface>(),
            *y = inner.getDefiningOp<WindowOpInterface>();
  return x && y &&
         OperationEquivalence::isEquivalentTo(
             x, y,
             [](Value p, Value q) {
               return success(isa<LocalMemoryType>(p.getType())
                                  ? isSamePlace(p, q)
                                  : areEquivalent(p, q));
             },
             nullptr, OperationEquivalence::IgnoreLocations);
}

/// Whether `outer` includes `inner` whatever their run-time places and extents
/// are.
bool covers(const Touch &outer, const Touch &inner) {
  if (outer.certain && inner.certain)
    return outer.referent.window.offset == inner.referent.window.offset &&
           coversRegion({outer.referent.window.geometry, outer},
                        {inner.referent.window.geometry, inner});
  Value own = outer.access.operand->get(), other = inner.access.operand->get();
  auto type = dyn_cast<LocalMemoryType>(own.getType());
  if (!type)
    return false;
  OrientedRegion region(type.getGeometry(), outer);
  if (isSamePlace(own, other) &&
      coversRegion(
          region,
          {cast<LocalMemoryType>(other.getType()).getGeometry(), inner}))
    return true;
  if (constantOf(region.region.rows) < region.geometry.rows.extent ||
      constantOf(region.region.cols) < region.geometry.cols.extent)
    return false;
  while (!isSamePlace(own, other)) {
    auto view = other.getDefiningOp<WindowOpInterface>();
    if (!view)
      return false;
    other = view->getOperand(0);
  }
  return true;
}

/// Whether the touch may be of other bytes in each trip of the loop.
bool movesIn(const Touch &touch, Operation *loop) {
  const Region2D &region = touch.access.region;
  return (!touch.certain && changesIn(touch.access.operand->get(), loop)) ||
         llvm::any_of(
             ArrayRef({region.rows, region.cols, region.row, region.col}),
             [&](OpFoldResult part) {
               auto value = dyn_cast_if_present<Value>(part);
               return value && changesIn(value, loop);
             });
}

/// A step that concerns a storage. No touch means that its buffer is defined.
struct Event {
  unsigned step;
  const Touch *touch;
};

/// The walk back from one read.
class Walk {
public:
  Walk(const MemoryTrace &trace, ArrayRef<Event> events, const Touch &read,
       std::vector<Flow> &flows)
      : trace(trace), events(events), read(read), flows(flows),
        arms(trace.armsAround(read.step)) {}

  void run(SmallVectorImpl<Interval> &live) {
    nodes.push_back({{trace.blockOf(read.step), nullptr, kAllSame}, read.step});
    work.emplace_back(0, read.may);
    while (!work.empty()) {
      auto [node, wanted] = work.pop_back_val();
      visit(node, std::move(wanted));
    }
    collectLive(live);
  }

private:
  static constexpr unsigned kSameBytes = 1 << 4, kAllSame = 2 * kSameBytes - 1;

  /// A block, with what is known on the paths from it to the read.
  struct Position {
    unsigned block;
    /// A loop that is past its first iteration.
    Operation *notFirstIn;
    /// What still has the value that it has at the read: a bit for the
    /// condition of each of `arms`, and one for the read's place and extents.
    unsigned same;
  };
  struct Node {
    Position place;
    unsigned end;
    ByteSet wanted = {};
    /// The earliest step here that supplies the read.
    std::optional<unsigned> source = {};
    bool definedOnEntry = false;
    SmallVector<unsigned, 2> later = {};
  };

  void visit(unsigned index, ByteSet wanted) {
    Position place = nodes[index].place;
    const TraceBlock &block = trace.blocks()[place.block];
    const Event *event =
        std::ranges::lower_bound(events, nodes[index].end, {}, &Event::step);
    // Of a write that may be in several places, each is a source.
    std::optional<unsigned> covering;
    for (; event != events.begin() &&
           event[-1].step >= covering.value_or(block.begin);
         --event)
      if (!event[-1].touch ||
          !meet(*event[-1].touch, nodes[index], wanted, covering))
        return;
    if (covering)
      return;

    if (block.notFirstIn && !place.notFirstIn)
      place.notFirstIn = block.notFirstIn;
    for (const TraceEdge &edge : block.predecessors)
      follow(edge, place, wanted, index);
  }

  void follow(const TraceEdge &edge, Position place, const ByteSet &wanted,
              unsigned from) {
    bool enters = edge.loop && !edge.repeats;
    if (enters && edge.loop == place.notFirstIn)
      return;
    place.block = edge.from;
    if (edge.loop == place.notFirstIn)
      place.notFirstIn = nullptr;
    if (edge.repeats && movesIn(read, edge.loop))
      place.same &= ~kSameBytes;
    for (auto [bit, arm] : llvm::enumerate(arms)) {
      if (edge.repeats && changesIn(arm->condition, edge.loop))
        place.same &= ~(1U << bit);
      if (edge.arm && (place.same >> bit & 1) && edge.arm->excludes(*arm))
        return;
    }
    // A read inside the loop may come before it has filled anything.
    if (enters &&
        !trace.stepsOf(edge.loop).overlaps({read.step, read.step + 1}))
      return enqueue(
          place,
          wanted - trace.filledBy(edge.loop, trace.bufferOf(read).storage),
          from);
    enqueue(place, wanted, from);
  }

  /// Returns whether anything is still wanted from before the touch.
  bool meet(const Touch &touch, Node &node, ByteSet &wanted,
            std::optional<unsigned> &covering) {
    if (!touch.may.overlaps(wanted))
      return true;
    bool covered = (node.place.same & kSameBytes) &&
                   !trace.bufferOf(touch).dynamic &&
                   !trace.bufferOf(read).dynamic && covers(touch, read);
    if (touch.reads()) {
      // An earlier read of all the same bytes makes the rest of this walk,
      // unless it is under other conditions.
      const TraceArm *arm = trace.blocks()[node.place.block].arm;
      if (touch.step >= read.step || !touch.certain ||
          (arm && (arms.empty() || arm != arms.front())) ||
          touch.access.operand->get() != read.access.operand->get() ||
          !(covered || touch.must.contains(wanted)))
        return true;
      wanted = {};
    } else {
      bool whole = covered && (touch.access.kind == Access::Write ||
                               touch.access.kind == Access::Scratch);
      if (whole && !touch.certain)
        covering = touch.step;
      else
        wanted = whole ? ByteSet() : wanted - touch.must;
      flows.push_back({&touch, &read, !wanted.empty()});
    }
    node.source = std::min(node.source.value_or(touch.step), touch.step);
    return !wanted.empty();
  }

  void enqueue(Position place, const ByteSet &wanted, unsigned from) {
    if (wanted.empty())
      return;
    auto [entry, isNew] = indices.try_emplace(
        std::tuple(place.block, place.same, place.notFirstIn), nodes.size());
    if (isNew)
      nodes.push_back({place, trace.blocks()[place.block].end});
    Node &node = nodes[entry->second];
    node.later.push_back(from);
    if (ByteSet fresh = wanted - node.wanted; !fresh.empty()) {
      node.wanted = node.wanted | fresh;
      work.emplace_back(entry->second, std::move(fresh));
    }
  }

  /// Keeps the parts of the walk that lie after some source.
  void collectLive(SmallVectorImpl<Interval> &live) {
    SmallVector<unsigned> defined;
    for (const Node &node : nodes)
      if (node.source)
        defined.append(node.later);
    while (!defined.empty())
      if (Node &node = nodes[defined.pop_back_val()];
          !std::exchange(node.definedOnEntry, true))
        defined.append(node.later);
    for (const Node &node : nodes)
      if (node.definedOnEntry)
        live.push_back({tickDuring(trace.blocks()[node.place.block].begin),
                        tickDuring(node.end)});
      else if (node.source)
        live.push_back({tickDuring(*node.source), tickDuring(node.end)});
  }

  const MemoryTrace &trace;
  ArrayRef<Event> events;
  const Touch &read;
  std::vector<Flow> &flows;
  SmallVector<const TraceArm *, 4> arms;
  SmallVector<Node, 2> nodes;
  llvm::SmallDenseMap<std::tuple<unsigned, unsigned, Operation *>, unsigned>
      indices;
  SmallVector<std::pair<unsigned, ByteSet>, 2> work;
};

} // namespace

DataFlow::DataFlow(const MemoryTrace &trace) {
  std::vector<SmallVector<Event, 2>> events(trace.numStorages());
  for (auto [index, step] : llvm::enumerate(trace.steps())) {
    if (step.defines && trace.buffers()[*step.defines].scoped)
      events[trace.buffers()[*step.defines].storage].push_back(
          {static_cast<unsigned>(index), nullptr});
    for (const Touch &touch : step.touches)
      events[trace.bufferOf(touch).storage].push_back({touch.step, &touch});
  }

  std::vector<SmallVector<Interval>> ticks(trace.buffers().size());
  for (const Step &step : trace.steps())
    for (const Touch &touch : step.touches) {
      SmallVector<Interval> &own = ticks[touch.referent.buffer];
      int64_t during = tickDuring(touch.step);
      own.push_back(
          {during, during + (touch.access.kind == Access::Write ? 2 : 1)});
      if (touch.reads() && !touch.may.empty())
        Walk(trace, events[trace.bufferOf(touch).storage], touch, allFlows)
            .run(own);
    }
  for (SmallVector<Interval> &own : ticks)
    live.push_back(ByteSet::fromIntervals(std::move(own)));
}

} // namespace tilewright
