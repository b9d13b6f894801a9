//===- Segment.cpp - Whether some ops can be one kernel, and how ----------===//
//
// No scheduler and no epilogue has conditions of its own on placement, aliasing
// or other users. Nothing is built from a nest that has not passed here.
//
//===----------------------------------------------------------------------===//

#include "Segment.h"
#include "Forms.h"
#include "Ordered.h"

namespace tilewright::graph {
namespace {

/// Larger kernels spill, and compile slowly.
constexpr size_t kMostOps = 256, kMostBuffers = 48;

const char *checkAliasing(const Nest &nest, const NestSchedule &schedule) {
  for (const Store &store : nest.stores)
    if (store.isUpdate && !isSafe(store, nest, schedule))
      return "it would overwrite elements that others still read";
  return nullptr;
}

/// A store happens in the first iteration of each loop that it lacks.
const char *checkEmptyLoops(const Nest &nest, const NestSchedule &schedule) {
  Variables all = nest.space.variables(), reduced = schedule.reduced;
  llvm::BitVector late = findLate(nest, all & ~reduced);
  for (const Store &store : nest.stores) {
    Variables around = schedule.crosses && late[store.value] ? reduced
                       : store.variables & reduced           ? all
                                                             : all & ~reduced;
    for (unsigned variable : listOf(around & ~store.variables))
      if (nest.space.extent(variable).constantTerm() <= 0)
        return "one of them may be empty when the other is not";
  }
  return nullptr;
}

/// In each form, what one thread did before is still done by one thread, and so
/// an update stays safe.
void takeFastestForm(Segment &segment) {
  auto consider = [&](const Nest &nest) {
    Refusable<NestSchedule> schedule = chooseRows(nest, segment.machine, true);
    if (schedule && !checkEmptyLoops(nest, *schedule) &&
        schedule->tiling.microseconds < segment.schedule.tiling.microseconds) {
      segment.nest = nest;
      segment.schedule = std::move(*schedule);
    }
  };
  // A tile that one block keeps on chip is read once in any case.
  if (const Tiling &tiling = segment.schedule.tiling;
      segment.schedule.revisits && (!tiling.isPersistent || tiling.span > 1))
    if (std::optional<Nest> form = sumSquaresAtOnce(segment.nest))
      consider(*form);
  std::optional<Nest> form = unroll(segment.nest, segment.schedule.col);
  if (form)
    consider(*form);
  else if (segment.schedule.problem->strided)
    form = segment.nest;
  if (form && packStridedAccesses(*form))
    consider(*form);
}

} // namespace

bool isSafe(const Store &update, const Nest &nest,
            const NestSchedule &schedule) {
  // A product's epilogue is outside its loop.
  Variables readers =
      nest.space.variables() & ~(schedule.k ? schedule.reduced : 0);
  // Data may give two elements one address.
  bool mayRepeat = false;
  nest.space.forEachAtom(update.address, [&](Atom atom) {
    mayRepeat |= atom.kind == Atom::Datum;
  });
  return llvm::none_of(nest.nodes, [&](const Node &node) {
    return node.kind == Node::Load &&
           mayAlias(nest.buffers[node.buffer].tensor,
                    nest.buffers[update.buffer].tensor) &&
           (node.buffer != update.buffer || node.index != update.address ||
            update.variables != readers || mayRepeat);
  });
}

int64_t segmentOf(Operation *op) {
  return tile::integerAttr(op, kSegmentAttrName, -1);
}

FailureOr<Graph> Graph::of(func::FuncOp function, const Machines &machines,
                           const Machine &otherwise) {
  FailureOr<Tensors> tensors = Tensors::of(function);
  if (failed(tensors))
    return failure();
  Graph graph;
  graph.known = std::make_unique<Tensors>(std::move(*tensors));
  graph.machines = machines;
  graph.otherwise = otherwise;
  for (Operation &op : function.front()) {
    if (isComputed(&op))
      graph.computed.push_back(&op);
    else if (!isa<func::ReturnOp>(op))
      continue;
    for (Value source :
         graph.sourcesByOp[&op] = llvm::to_vector(sourcesOf(&op)))
      graph.readersByValue[source].push_back(&op);
  }
  return graph;
}

ArrayRef<Operation *> Graph::readers(Value value) const {
  auto found = readersByValue.find(value);
  return found == readersByValue.end() ? ArrayRef<Operation *>()
                                       : found->second;
}

bool Graph::isSeenByHost(Value tensor) const {
  return llvm::any_of(readers(tensor), llvm::IsaPred<OpaqueOp, func::ReturnOp>);
}

SmallVector<Value> Graph::storedBy(ArrayRef<Operation *> ops) const {
  SmallVector<Value> stored;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (!isa<UpdateOp>(op) &&
          llvm::any_of(readers(result), [&](Operation *reader) {
            return !llvm::is_contained(ops, reader);
          }))
        stored.push_back(result);
  return stored;
}

StringAttr Graph::placeOf(Operation *op) const {
  return tensors()[isa<UpdateOp>(op) ? op->getOperand(1) : op->getResult(0)]
      .place;
}

const char *Graph::checkPlacement(ArrayRef<Operation *> ops) const {
  for (Operation *op : ops) {
    if (placeOf(op) != placeOf(ops[0]))
      return "they are on different devices";
    for (Value source : sources(op)) {
      StringAttr place = tensors()[source].place;
      if (place && placeOf(op) && place != placeOf(op))
        return "an operand is on another device, and must be copied first";
      Operation *maker = source.getDefiningOp();
      if (maker && maker->hasAttr(kPartialAttrName) &&
          !op->hasAttr(kPartialAttrName) && llvm::is_contained(ops, maker))
        return "each rank holds only a partial sum";
    }
  }
  return nullptr;
}

const char *Graph::checkBoundaries(ArrayRef<Operation *> ops) const {
  auto isInside = [&](Operation *op) { return llvm::is_contained(ops, op); };
  for (Operation *op : ops)
    if (isa<SegmentSetOp>(op) && ops.size() > 1 &&
        (llvm::any_of(readers(op->getResult(0)), isInside) ||
         llvm::none_of(sources(op), [&](Value source) {
           return isInside(source.getDefiningOp());
         })))
      return "segment_set forces a cut";
  for (Operation *op : ops)
    if (isa<UpdateOp>(op) && op->getNumResults() &&
        llvm::any_of(readers(op->getResult(0)), isInside))
      return "one reads what the other writes in place";
  if (auto apart = llvm::filter_to_vector(
          ops, [](Operation *op) { return op->hasAttr(kApartAttrName); });
      apart.size() > 1) {
    auto why = apart[0]->getAttrOfType<StringAttr>(kApartAttrName);
    return why ? why.data() : "they are marked to stay apart";
  }
  return nullptr;
}

Refusable<Segment> Graph::fuse(ArrayRef<Operation *> ops,
                               ArrayRef<Value> stored) const {
  if (ops.size() > kMostOps)
    return "the kernel would be too large";
  for (const char *why : {checkPlacement(ops), checkBoundaries(ops)})
    if (why)
      return why;
  Refusable<Nest> nest = Nest::of(ops, stored, tensors());
  if (!nest)
    return nest.reason();
  if (!nest->isAlone && (nest->nodes.size() > Nest::kMostNodes ||
                         nest->buffers.size() > kMostBuffers))
    return "the kernel would be too large";

  StringAttr place = placeOf(ops[0]);
  auto listed = machines.find(place ? place.getValue() : "");
  Machine machine = listed == machines.end() ? otherwise : listed->second;
  Refusable<NestSchedule> schedule = chooseSchedule(*nest, machine);
  if (!schedule)
    return schedule.reason();
  for (const char *why :
       {checkAliasing(*nest, *schedule), checkEmptyLoops(*nest, *schedule)})
    if (why)
      return why;
  Segment segment = {std::move(*nest), std::move(*schedule), place, machine};
  if (machine.gpu && segment.schedule.problem)
    takeFastestForm(segment);
  return segment;
}

} // namespace tilewright::graph
