//===- Segmenter.cpp - Cuts a graph into segments -------------------------===//

#include "Effort.h"
#include "Segment.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace tilewright::graph {
#define GEN_PASS_DEF_SEGMENTGRAPHS
#include "tilewright/Graph/Passes.h.inc"

namespace {

/// How many of a tensor's next readers each one is tried with.
constexpr size_t kSiblings = 4;
/// On a CPU: the arithmetic that a saved launch pays for, and that each byte
/// hides.
constexpr double kLaunchWork = 1 << 25, kWorkPerByte = 4;

struct Cost {
  int64_t bytes = 0;
  double work = 0;
  /// By the model of a GPU, or zero.
  double microseconds = 0;
};

/// What depends on a tile's columns is computed again in every tile.
Cost costOf(const Segment &segment) {
  const Nest &nest = segment.nest;
  const NestSchedule &schedule = segment.schedule;
  Cost cost = {.bytes = nest.bytes(),
               .microseconds = schedule.tiling.microseconds};
  // No kernel runs through all the loops of a sort or of a bucket sum.
  if (nest.isOrdered())
    return cost;
  Variables all = nest.space.variables();
  if (schedule.k)
    all &= ~schedule.reduced;
  for (const Node &node : nest.nodes)
    if (schedule.col && node.variables & only(*schedule.col) &&
        !(node.variables & ~all))
      cost.work +=
          static_cast<double>(nest.most(all)) * instructionsOf(nest, node);
  return cost;
}

struct Group {
  /// In order. It has none once it has been merged into another.
  SmallVector<Operation *> ops;
  llvm::SmallSetVector<Group *, 4> before = {}, after = {};
  /// Its place in some topological order.
  size_t rank = 0;
  /// It changes with each merge, so that old refusals no longer count.
  size_t version = 0;
  Cost cost = {};

  bool isOpaque() const { return isa<OpaqueOp>(ops[0]); }
};

struct Candidate {
  Operation *first, *second;
  int64_t savedBytes;
};

class Segmenter {
public:
  explicit Segmenter(const Graph &graph) : graph(graph) {}

  LogicalResult start();
  void mergeAll();
  SmallVector<SmallVector<Operation *>> segments() {
    return llvm::map_to_vector(sorted(),
                               [](Group *group) { return group->ops; });
  }
  /// Returns the description of each segment.
  SmallVector<Attribute> annotate(Builder builder, bool hasMerged);

private:
  void order(Operation *first, Operation *second);
  void findCandidates(Value tensor);
  bool merge(ArrayRef<Candidate> candidates);
  /// Returns why not, if it does not. Neither is opaque, as no candidate is.
  const char *merge(Group &early, Group &late);
  /// Those between two groups in rank that the one reaches by `edges`, other
  /// than in one step to the other.
  llvm::SetVector<Group *>
  reach(Group &from, Group &to, llvm::SmallSetVector<Group *, 4> Group::*edges);
  SmallVector<Group *> sorted();

  const Graph &graph;
  std::vector<Group> groups;
  DenseMap<Operation *, Group *> groupOf;
  SmallVector<Candidate> links, siblings;
  size_t versions = 0;
  DenseMap<std::pair<size_t, size_t>, const char *> refusals;
};

void Segmenter::order(Operation *first, Operation *second) {
  Group *a = groupOf.lookup(first), *b = groupOf.lookup(second);
  if (a && b && a != b) {
    a->after.insert(b);
    b->before.insert(a);
  }
}

void Segmenter::findCandidates(Value tensor) {
  if (!isa<TensorType>(tensor.getType()))
    return;
  auto isOurs = [&](Operation *op) {
    return groupOf.contains(op) && !isa<OpaqueOp>(op);
  };
  auto readers = llvm::filter_to_vector(graph.readers(tensor), isOurs);
  int64_t bytes = graph.tensors().bytesOf(tensor);
  // With one reader, the write is saved too.
  int64_t saved = graph.readers(tensor).size() == 1 ? 2 * bytes : bytes;
  for (auto [position, reader] : llvm::enumerate(readers)) {
    if (isOurs(tensor.getDefiningOp()))
      links.push_back({tensor.getDefiningOp(), reader, saved});
    for (Operation *other :
         ArrayRef(readers).drop_front(position + 1).take_front(kSiblings))
      siblings.push_back({reader, other, bytes});
  }
}

LogicalResult Segmenter::start() {
  groups.reserve(graph.ops().size());
  for (Operation *op : graph.ops()) {
    Group &group = groups.emplace_back(Group{{op}});
    groupOf[op] = &group;
    group.version = versions++;
    if (isa<OpaqueOp>(op))
      continue;
    Refusable<Segment> alone = graph.fuse(op);
    if (!alone)
      return op->emitOpError("cannot be compiled: ") << alone.reason();
    group.cost = costOf(*alone);
  }
  llvm::SetVector<Value> tensors;
  Operation *lastOrdered = nullptr;
  for (Operation *op : graph.ops()) {
    tensors.insert_range(graph.sources(op));
    for (Value source : graph.sources(op))
      order(source.getDefiningOp(), op);
    if (auto opaque = dyn_cast<OpaqueOp>(op); opaque && opaque.getOrdered())
      order(std::exchange(lastOrdered, op), op);
  }
  for (Value tensor : tensors)
    findCandidates(tensor);
  for (Operation *op : graph.ops())
    for (Value written : overwrittenBy(op))
      for (Value tensor : tensors)
        if (mayAlias(tensor, written))
          for (Operation *reader : graph.readers(tensor))
            order(reader, op);
  SmallVector<Group *> all = sorted();
  for (Group &group : groups)
    if (all.size() < groups.size() && !llvm::is_contained(all, &group))
      return group.ops[0]->emitOpError(
          "must come both before and after a write in place");
  for (auto [rank, group] : llvm::enumerate(all))
    group->rank = rank;
  return success();
}

llvm::SetVector<Group *>
Segmenter::reach(Group &from, Group &to,
                 llvm::SmallSetVector<Group *, 4> Group::*edges) {
  auto [least, most] = std::minmax(from.rank, to.rank);
  llvm::SetVector<Group *> reached;
  reached.insert(&from);
  for (size_t i = 0; i < reached.size(); ++i)
    for (Group *next : reached[i]->*edges)
      if (least <= next->rank && next->rank <= most && (i > 0 || next != &to))
        reached.insert(next);
  reached.remove(&from);
  return reached;
}

const char *Segmenter::merge(Group &early, Group &late) {
  llvm::SetVector<Group *> following = reach(early, late, &Group::after);
  if (following.contains(&late))
    return "another segment must run between them";
  SmallVector<Operation *> ops;
  std::ranges::merge(early.ops, late.ops, std::back_inserter(ops),
                     std::mem_fn(&Operation::isBeforeInBlock));
  Refusable<Segment> both = graph.fuse(ops);
  if (!both)
    return both.reason();
  Cost cost = costOf(*both);
  int64_t saved = early.cost.bytes + late.cost.bytes - cost.bytes;
  if (saved < (early.after.contains(&late) ? 0 : 1))
    return "it would save no bytes";
  if (cost.microseconds && early.cost.microseconds && late.cost.microseconds) {
    if (cost.microseconds > early.cost.microseconds + late.cost.microseconds)
      return "one kernel would be slower than two";
  } else if (cost.work - early.cost.work - late.cost.work >
             kLaunchWork + kWorkPerByte * static_cast<double>(cost.bytes)) {
    return "too much would be computed again";
  }

  // What the late one needs goes first, and what needs the early one last.
  auto byRank = [](Group *a, Group *b) { return a->rank < b->rank; };
  auto moved = reach(late, early, &Group::before).takeVector();
  auto last = following.takeVector();
  llvm::sort(moved, byRank);
  llvm::sort(last, byRank);
  moved.append({&early, &late});
  moved.append(last);
  auto ranks = llvm::map_to_vector(moved, [](Group *g) { return g->rank; });
  llvm::sort(ranks);
  for (auto [group, rank] : llvm::zip(moved, ranks))
    group->rank = rank;

  for (Operation *op : late.ops)
    groupOf[op] = &early;
  for (Group *other : late.before) {
    other->after.remove(&late);
    order(other->ops[0], ops[0]);
  }
  for (Group *other : late.after) {
    other->before.remove(&late);
    order(ops[0], other->ops[0]);
  }
  late.ops.clear();
  early.ops = std::move(ops);
  early.cost = cost;
  early.version = versions++;
  return nullptr;
}

bool Segmenter::merge(ArrayRef<Candidate> candidates) {
  bool changed = false;
  for (const Candidate &candidate : candidates) {
    Group *early = groupOf[candidate.first], *late = groupOf[candidate.second];
    if (early->rank > late->rank)
      std::swap(early, late);
    std::pair key = std::minmax({early->version, late->version});
    if (early == late || refusals.contains(key))
      continue;
    if (const char *why = merge(*early, *late))
      refusals[key] = why;
    else
      changed = true;
  }
  return changed;
}

void Segmenter::mergeAll() {
  for (SmallVector<Candidate> *candidates : {&links, &siblings})
    llvm::stable_sort(*candidates, [](const Candidate &a, const Candidate &b) {
      return a.savedBytes > b.savedBytes;
    });
  // Siblings come last, lest they stand in the way of a link.
  while (merge(links) || merge(siblings)) {
  }
}

/// As near to the graph's own order as may be.
SmallVector<Group *> Segmenter::sorted() {
  auto isEarlier = [](Group *a, Group *b) {
    return a->ops.back()->isBeforeInBlock(b->ops.back());
  };
  std::set<Group *, decltype(isEarlier)> ready;
  DenseMap<Group *, size_t> waits;
  for (Group &group : groups) {
    waits[&group] = group.before.size();
    if (!group.ops.empty() && group.before.empty())
      ready.insert(&group);
  }
  SmallVector<Group *> all;
  while (!ready.empty()) {
    all.push_back(ready.extract(ready.begin()).value());
    for (Group *next : all.back()->after)
      if (--waits[next] == 0)
        ready.insert(next);
  }
  return all;
}

SmallVector<Attribute> Segmenter::annotate(Builder builder, bool hasMerged) {
  constexpr size_t kMostReasons = 3;
  DenseMap<Group *, llvm::SmallSetVector<Group *, 4>> neighbours;
  for (const Candidate &pair : llvm::concat<Candidate>(links, siblings))
    if (Group *a = groupOf[pair.first], *b = groupOf[pair.second]; a != b) {
      neighbours[a].insert(b);
      neighbours[b].insert(a);
    }
  SmallVector<Attribute> descriptions;
  for (Group *group : sorted()) {
    for (Operation *op : group->ops)
      op->setDiscardableAttr(kSegmentAttrName,
                             builder.getI64IntegerAttr(descriptions.size()));
    llvm::SmallSetVector<Group *, 4> &others = neighbours[group];
    for (Group *other : llvm::concat<Group *const>(group->before, group->after))
      if (other->isOpaque() && !group->isOpaque())
        others.insert(other);
    SmallVector<std::string> reasons;
    for (Group *other : others.getArrayRef().take_front(kMostReasons)) {
      const char *why =
          refusals.lookup(std::minmax({group->version, other->version}));
      reasons.push_back("apart from " + nameOf(other->ops.back()) + ": " +
                        (other->isOpaque() ? "that op is not compiled"
                         : hasMerged       ? why
                                           : "fusion is off"));
    }
    descriptions.push_back(builder.getDictionaryAttr(builder.getNamedAttr(
        "reason", builder.getStringAttr(llvm::join(reasons, "; ")))));
  }
  return descriptions;
}

struct SegmentPass : impl::SegmentGraphsBase<SegmentPass> {
  using Base::Base;

  void runOnOperation() override {
    // A graph in which some ops are repeated is another, and is visited again.
    DenseSet<Operation *> done;
    for (bool mayRepeat : {true, false}) {
      bool isDone = true;
      auto visit = [&](func::FuncOp function, const Graph &graph) {
        if (done.contains(function))
          return success();
        Segmenter segmenter(graph);
        if (failed(segmenter.start()))
          return failure();
        if (fuse)
          segmenter.mergeAll();
        if (fuse && mayRepeat && repeatProducers(graph, segmenter.segments())) {
          isDone = false;
        } else {
          annotate(function, segmenter);
          done.insert(function);
        }
        return success();
      };
      if (failed(forEachGraph(getOperation(), arch, machines, visit)))
        return signalPassFailure();
      if (isDone)
        return;
    }
  }

  void annotate(func::FuncOp function, Segmenter &segmenter) {
    Builder builder(function);
    function->setDiscardableAttr(
        kSegmentsAttrName,
        builder.getArrayAttr(segmenter.annotate(builder, fuse)));
  }

  Machines machines;
};

} // namespace

std::unique_ptr<Pass> createSegmentGraphs(const SegmentGraphsOptions &options,
                                          Machines machines) {
  auto pass = std::make_unique<SegmentPass>(options);
  pass->machines = std::move(machines);
  return pass;
}

} // namespace tilewright::graph
