//===- Domain.cpp - Finds the loops that a segment's ops can share --------===//
//
// The roots are the reductions, scans and sorts, and the stores. The largest
// gives the variables. Each other one is lined up with those by the tensors
// that both touch. That is only a guess. What makes it right is that each root
// then counts through its elements once, and that each reduction is read just
// where it is made.
//
//===----------------------------------------------------------------------===//

#include "Tracer.h"

namespace tilewright::graph {
namespace {

using Visit = Tracer::Visit;

/// In one index. Each reshape in a chain may double them.
constexpr int64_t kMostDivisions = 64;

struct Root {
  /// What is computed, and where it is stored if it is no reduction.
  Value value, target;
  /// The extents of the loops that it keeps, and of those that it reduces.
  SmallVector<Index, 4> kept, reduced;
  /// Its position among each, in row-major order.
  Index keptFlat = {}, reducedFlat = {};
  /// Of an update: that op.
  UpdateOp update = {};

  /// The scan, sort or bucket sum, if it is one. It keeps its result's loops. A
  /// scan reduces none, and the others reduce one, along their operand's axis.
  Operation *ordered() const {
    return !target && isOrdered(value.getDefiningOp()) ? value.getDefiningOp()
                                                       : nullptr;
  }
  /// Such a root keeps its result's loops, and reduces the keys.
  AttendOp attend() const {
    return target ? AttendOp() : value.getDefiningOp<AttendOp>();
  }
  SmallVector<Index> extents() const {
    return llvm::to_vector(llvm::concat<const Index>(kept, reduced));
  }
  void place(ArrayRef<Index> position) {
    keptFlat = flatten(position.take_front(kept.size()), kept);
    reducedFlat = flatten(position.drop_front(kept.size()), reduced);
  }
};

class DomainBuilder {
public:
  DomainBuilder(ArrayRef<Operation *> ops, const Tensors &tensors)
      : ops(ops), tensors(tensors),
        blank{&tensors, ops.back()->getLoc(), ops.size() == 1} {}

  Refusable<Nest> run(ArrayRef<Value> stored);

private:
  void findRoots(ArrayRef<Value> stored);
  void lineUp();
  bool lineUp(Root &root, ArrayRef<Visit> own, ArrayRef<Visit> known);
  /// What a root touches, over the variables of `nest`.
  SmallVector<Visit> accessesOf(const Root &root, Nest nest) const;
  /// Returns false for an update of a part that is no view.
  bool trace(const Root &root, Tracer &tracer, Nest &nest) const;
  bool split(Space &space, ArrayRef<Index> indices);
  /// The indices along the axes of the scans, sorts and bucket sums, and along
  /// the rows of attention's values.
  SmallVector<Index> orderedIndices(Space &space) const;

  ArrayRef<Operation *> ops;
  const Tensors &tensors;
  /// It has the variables, and no nodes.
  Nest blank;
  std::vector<Root> roots;
};

SmallVector<Index> addVariables(Space &space, const Root &root) {
  return llvm::map_to_vector(root.extents(), [&](const Index &extent) {
    return space.addVariable(extent);
  });
}

bool runsBackwards(const Index &index, unsigned variable) {
  return (index.slope(variableAtom(variable)) * -1).hasNoNegativeTerm();
}

/// Whether it is one variable as it stands, or zero.
bool isPlainVariable(const Space &space, const Index &index) {
  Variables variables = space.variablesOf(index);
  return std::popcount(variables) <= 1 && index == space.flat(variables);
}

void DomainBuilder::findRoots(ArrayRef<Value> stored) {
  for (Operation *op : ops) {
    if (isOrdered(op)) {
      Root root = {op->getResult(0), {}, tensors[op->getResult(0)].sizes, {}};
      const Index &given = tensors[op->getOperand(0)].sizes[axisOf(op)];
      if (!isa<ScanOp>(op) && given != 0)
        root.reduced = {given};
      roots.push_back(root);
    }
    if (auto attend = dyn_cast<AttendOp>(op)) {
      const Index &keys = tensors[attend.getScores()].sizes.back();
      roots.push_back(
          {attend, {}, tensors[attend].sizes, {keys == 0 ? 1 : keys}});
    }
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (!isReduction(op))
      continue;
    Root root;
    for (auto [extent, kind] :
         llvm::zip(tensors.loopsOf(op), structured.getIteratorTypesArray()))
      (kind == utils::IteratorType::parallel ? root.kept : root.reduced)
          .push_back(extent);
    if (llvm::is_contained(root.reduced, 0))
      root.reduced.assign(root.reduced.size(), 1);
    for (Value result : op->getResults()) {
      root.value = result;
      roots.push_back(root);
    }
  }
  for (Value value : stored)
    roots.push_back({value, value, tensors[value].sizes, {}});
  for (Operation *op : ops)
    if (auto update = dyn_cast<UpdateOp>(op))
      roots.push_back({.value = update.getValue(),
                       .target = update.getArgument(),
                       .kept = tensors[op->getOperands().back()].sizes,
                       .reduced = {},
                       .update = update});
  llvm::erase_if(roots,
                 [](Root &root) { return llvm::is_contained(root.kept, 0); });
}

bool DomainBuilder::trace(const Root &root, Tracer &tracer, Nest &nest) const {
  SmallVector<Index> kept = nest.space.unflatten(root.keptFlat, root.kept);
  if (root.target) {
    NodeId value = tracer.element(root.value, kept);
    Value part = root.update ? UpdateOp(root.update).getPart() : Value();
    std::optional<Index> address =
        part ? tracer.addressOf(part, kept, root.target)
             : tensors[root.target].address(kept);
    if (address)
      nest.stores.push_back({tracer.bufferOf(root.target), *address,
                             nest.space.variablesOf(root.keptFlat), value,
                             root.update != nullptr});
    return address.has_value();
  }
  if (Operation *op = root.ordered()) {
    tracer.order(op, kept, root.reducedFlat);
    return true;
  }
  if (AttendOp op = root.attend()) {
    tracer.attend(op, kept, root.reducedFlat);
    return true;
  }
  SmallVector<Index> reduced =
      nest.space.unflatten(root.reducedFlat, root.reduced);
  ArrayRef<Index> nextKept = kept, nextReduced = reduced;
  auto loops = llvm::map_to_vector(
      root.value.getDefiningOp<linalg::LinalgOp>().getIteratorTypesArray(),
      [&](utils::IteratorType kind) {
        return (kind == utils::IteratorType::parallel ? nextKept : nextReduced)
            .consume_front();
      });
  tracer.reduce(cast<OpResult>(root.value), loops,
                nest.space.variablesOf(root.reducedFlat));
  return true;
}

SmallVector<Visit> DomainBuilder::accessesOf(const Root &root,
                                             Nest nest) const {
  Tracer tracer(nest, ops);
  trace(root, tracer, nest);
  SmallVector<Visit> all(tracer.accesses());
  // Quotients and data mean nothing outside this copy of the nest.
  llvm::erase_if(all, [&](const Visit &access) {
    bool isPlain = true;
    nest.space.forEachAtom(access.flat, [&](Atom atom) {
      isPlain &= atom.kind == Atom::Symbol || atom.kind == Atom::Variable;
    });
    return !isPlain;
  });
  auto weight = [&](const Visit &access) {
    Operation *op = access.tensor.getDefiningOp();
    return std::pair(op && !isPointwise(op) && llvm::is_contained(ops, op),
                     nest.most(nest.space.variablesOf(access.flat)));
  };
  llvm::stable_sort(all, [&](const Visit &a, const Visit &b) {
    return weight(a) > weight(b);
  });
  return all;
}

/// `own` is over one variable for each of the root's loops that is not of
/// extent one. Returns false if they have no tensor in common.
bool DomainBuilder::lineUp(Root &root, ArrayRef<Visit> own,
                           ArrayRef<Visit> known) {
  Space &space = blank.space, mine;
  SmallVector<Index> position = addVariables(mine, root);
  DenseMap<unsigned, Index> solved;
  bool isLinked = false;
  // How far an index is from its least value.
  auto moving = [&](const Index &index) {
    return index - index.replace([&](Atom atom) {
      return atom.kind == Atom::Symbol           ? Index(atom)
             : runsBackwards(index, atom.number) ? space.extent(atom.number) - 1
                                                 : 0;
    });
  };
  for (const Visit &access : own) {
    const auto *same = llvm::find_if(
        known, [&](const Visit &each) { return each.tensor == access.tensor; });
    if (same == known.end())
      continue;
    isLinked = true;
    Index rest = moving(same->flat);
    auto slope = [&](unsigned v) { return access.flat.slope(variableAtom(v)); };
    SmallVector<unsigned> digits = listOf(mine.variablesOf(access.flat));
    auto isFlipped = [&](unsigned v) { return runsBackwards(access.flat, v); };
    auto stride = [&](unsigned v) {
      return slope(v) * (isFlipped(v) ? -1 : 1);
    };
    llvm::stable_sort(digits, [&](unsigned a, unsigned b) {
      return tensors.most(stride(a)) > tensors.most(stride(b));
    });
    for (unsigned digit : digits) {
      auto turned = [&](const Index &index) {
        return isFlipped(digit) ? mine.extent(digit) - 1 - index : index;
      };
      if (!solved.contains(digit))
        solved[digit] = turned(space.divide(rest, stride(digit)));
      rest = rest - turned(solved[digit]) * stride(digit);
    }
  }
  if (!isLinked)
    return false;

  // What the tensors leave open takes the variables that are left.
  Variables left = space.variables(), open = mine.variables();
  for (const auto &[digit, index] : solved) {
    left &= ~space.variablesOf(index);
    open &= ~only(digit);
  }
  if (mine.volume(open) == space.volume(left)) {
    SmallVector<unsigned> digits = listOf(open);
    auto sizes = llvm::map_to_vector(
        digits, [&](unsigned digit) { return mine.extent(digit); });
    for (auto [digit, index] :
         llvm::zip(digits, space.unflatten(space.flat(left), sizes)))
      solved[digit] = index;
  }
  for (unsigned digit : listOf(open))
    for (unsigned variable : listOf(left))
      if (space.extent(variable) == mine.extent(digit) &&
          solved.try_emplace(digit, variableAtom(variable)).second)
        left &= ~only(variable);
  for (Index &index : position)
    index =
        index.replace([&](Atom atom) { return solved.lookup(atom.number); });
  root.place(position);
  return true;
}

void DomainBuilder::lineUp() {
  auto size = [&](const Root &root) {
    return std::tuple(!!root.attend(), !root.target,
                      tensors.most(product(root.extents())));
  };
  Root &first = *llvm::max_element(
      roots, [&](Root &a, Root &b) { return size(a) < size(b); });
  first.place(addVariables(blank.space, first));
  if (roots.size() == 1)
    return;
  SmallVector<Visit> known = accessesOf(first, blank);
  std::vector<std::pair<Root *, SmallVector<Visit>>> waiting;
  for (Root &root : roots)
    if (&root != &first) {
      Nest alone = {&tensors, blank.loc};
      root.place(addVariables(alone.space, root));
      waiting.emplace_back(&root, accessesOf(root, std::move(alone)));
    }
  while (!waiting.empty()) {
    auto next = llvm::find_if(waiting, [&](auto &each) {
      return lineUp(*each.first, each.second, known);
    });
    if (next == waiting.end()) {
      // Row-major order is all that there is to go by.
      next = waiting.begin();
      Visit anything = {first.value, 0};
      lineUp(*next->first, anything, anything);
    }
    Root &root = *next->first;
    // The scores are sums over a loop of their own, though it may be as long
    // as the values' rows.
    if (first.attend() && root.reduced.size() == 1 &&
        blank.space.hasRoomForVariable())
      root.reducedFlat = blank.space.addVariable(root.reduced[0]);
    waiting.erase(next);
    if (!waiting.empty())
      known.append(accessesOf(root, blank));
  }
}

SmallVector<Index> DomainBuilder::orderedIndices(Space &space) const {
  SmallVector<Index> indices;
  for (const Root &root : roots)
    if (Operation *op = root.ordered())
      indices.append({space.unflatten(root.keptFlat, root.kept)[axisOf(op)],
                      root.reducedFlat});
    else if (root.attend())
      indices.push_back(space.unflatten(root.keptFlat, root.kept).back());
  return indices;
}

bool DomainBuilder::split(Space &space, ArrayRef<Index> indices) {
  Variables whole = 0;
  for (const Index &index : orderedIndices(space))
    whole |= isPlainVariable(space, index) ? space.variablesOf(index) : 0;
  SmallVector<Index *> users;
  for (Root &root : roots)
    users.append({&root.keptFlat, &root.reducedFlat});
  if (llvm::none_of(indices, [&](const Index &index) {
        return space.splitFor(index, users, whole);
      }))
    return false;
  blank.space = space;
  return true;
}

Refusable<Nest> DomainBuilder::run(ArrayRef<Value> stored) {
  findRoots(stored);
  if (roots.empty())
    return blank;
  lineUp();
  while (true) {
    Nest nest = blank;
    SmallVector<Index> indices;
    for (const Root &root : roots)
      indices.append({root.keptFlat, root.reducedFlat});
    if (split(nest.space, indices))
      continue;
    for (const Root &root : roots) {
      std::optional<Variables> kept =
          nest.space.countsOver(root.keptFlat, product(root.kept));
      std::optional<Variables> reduced =
          nest.space.countsOver(root.reducedFlat, product(root.reduced));
      if (!kept || !reduced || *kept & *reduced)
        return "their shapes do not line up in one nest of loops";
    }
    if (!llvm::all_of(orderedIndices(nest.space), [&](const Index &index) {
          return isPlainVariable(nest.space, index);
        }))
      return "a scan, a sort or attention needs a loop of its own, which runs "
             "forwards";

    Tracer tracer(nest, ops);
    for (const Root &root : roots)
      if (!trace(root, tracer, nest) && !tracer.isTooLarge())
        return "its part is no view of the argument";
    if (tracer.isTooLarge() || nest.space.isTooCostly() ||
        (!nest.isAlone && nest.space.mostCost() > kMostDivisions))
      return "the kernel would be too large";
    nest.prune();
    indices.assign(tracer.strays());
    for (const Node &node : nest.nodes) {
      indices.push_back(node.index);
      for (const Bound &bound : node.guard)
        indices.push_back(bound.value);
    }
    for (const Store &store : nest.stores)
      indices.push_back(store.address);
    if (split(nest.space, indices))
      continue;
    if (!tracer.strays().empty())
      return "a reduction's result is needed by other blocks than its own";
    nest.coalesce();
    return nest;
  }
}

} // namespace

Refusable<Nest> Nest::of(ArrayRef<Operation *> ops, ArrayRef<Value> stored,
                         const Tensors &tensors) {
  return DomainBuilder(ops, tensors).run(stored);
}

} // namespace tilewright::graph
