//===- Nest.cpp - Operations on a nest of loops ---------------------------===//

#include "Nest.h"

namespace tilewright::graph {
namespace {

template <typename NodeT, typename Visit>
void forEachIndex(NodeT &node, Visit visit) {
  visit(node.index);
  for (auto &bound : node.guard)
    visit(bound.value);
}

} // namespace

Node::Key Node::key() const {
  Key key = {{type.getAsOpaquePointer(), attribute.getAsOpaquePointer(),
              name ? name->getAsOpaquePointer() : nullptr,
              argument.getAsOpaquePointer()},
             {kind, buffer, index},
             guard};
  llvm::append_range(std::get<1>(key), operands);
  return key;
}

bool Node::allows(arith::FastMathFlags flag) const {
  auto flags = cast<DictionaryAttr>(attribute).getAs<arith::FastMathFlagsAttr>(
      "fastmath");
  return flags && bitEnumContainsAll(flags.getValue(), flag);
}

NodeId Nest::add(Node node) {
  node.variables = 0;
  forEachIndex(node, [&](const Index &index) {
    node.variables |= space.variablesOf(index);
    space.forEachAtom(index, [&](Atom atom) {
      if (atom.kind == Atom::Datum)
        node.operands.push_back(space.datum(atom).node);
    });
  });
  for (NodeId operand : node.operands)
    node.variables |= nodes[operand].variables;
  node.variables = (node.variables & ~node.reduced) | node.along;
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

void Nest::prune() {
  constexpr NodeId kUnseen = ~0U;
  std::vector<Node> old = std::exchange(nodes, {});
  SmallVector<NodeId> numbers(old.size(), kUnseen);
  auto keep = [&](NodeId &id, auto &self) -> void {
    if (numbers[id] == kUnseen) {
      for (NodeId &operand : old[id].operands)
        self(operand, self);
      numbers[id] = nodes.size();
      nodes.push_back(std::move(old[id]));
    }
    id = numbers[id];
  };
  for (Store &store : stores)
    keep(store.value, keep);
  for (NodeId &check : checks)
    keep(check, keep);
  space.renumberData(numbers);
}

void Nest::coalesce() {
  SmallVector<Index *> indices;
  SmallVector<Variables *> sets;
  for (Node &node : nodes) {
    forEachIndex(node, [&](Index &index) {
      if (!index.constant())
        indices.push_back(&index);
    });
    sets.append({&node.variables, &node.reduced, &node.along});
  }
  for (Store &store : stores) {
    indices.push_back(&store.address);
    sets.push_back(&store.variables);
  }
  Variables divided = 0;
  for (Index *index : indices)
    space.forEachAtom(*index, [&](Atom atom) {
      if (atom.kind == Atom::Quotient)
        divided |= space.variablesOf(atom);
    });

  auto joinOne = [&] {
    for (unsigned outer : listOf(space.variables() & ~divided))
      for (unsigned inner :
           listOf(space.variables() & ~divided & ~only(outer))) {
        Variables both = only(outer) | only(inner);
        if (llvm::any_of(sets,
                         [&](Variables *set) {
                           return std::popcount(*set & both) == 1;
                         }) ||
            llvm::any_of(indices, [&](Index *index) {
              return index->slope(variableAtom(outer)) !=
                     index->slope(variableAtom(inner)) * space.extent(inner);
            }))
          continue;
        for (Index *index : indices)
          *index =
              *index - index->slope(variableAtom(outer)) * variableAtom(outer);
        for (Variables *set : sets)
          *set &= ~only(outer);
        space.join(outer, inner);
        return true;
      }
    return false;
  };
  while (joinOne()) {
  }
}

SmallVector<unsigned> Nest::levels() const {
  SmallVector<unsigned> all;
  for (const Node &node : nodes) {
    unsigned level = 0;
    for (NodeId operand : node.operands)
      level = std::max(level, all[operand]);
    all.push_back(level + (node.kind == Node::Reduce ||
                           node.kind == Node::Attend || node.isOrdered()));
  }
  return all;
}

unsigned Nest::addUnitAxis(ArrayRef<NodeId> sources) {
  unsigned unit = space.addUnitVariable();
  for (auto [id, node] : llvm::enumerate(nodes)) {
    if (llvm::is_contained(sources, id))
      node.variables |= only(unit);
    for (NodeId operand : node.operands)
      node.variables |= nodes[operand].variables & only(unit);
  }
  for (Store &store : stores)
    store.variables |= nodes[store.value].variables & only(unit);
  return unit;
}

const Node *Nest::find(Node::Kind kind) const {
  auto found = std::ranges::find(nodes, kind, &Node::kind);
  return found == nodes.end() ? nullptr : &*found;
}

bool Nest::isWeights(const Node &node) const {
  constexpr int64_t kLeastBytes = 1 << 20;
  return node.kind == Node::Load &&
         isa_and_present<BlockArgument>(buffers[node.buffer].tensor) &&
         most(node.variables) * bytesOf(node.type) >= kLeastBytes &&
         llvm::any_of(nodes, std::mem_fn(&Node::isContraction));
}

bool Nest::mayUpdate(const Buffer &buffer) const {
  return llvm::any_of(stores, [&](const Store &store) {
    return store.isUpdate &&
           mayAlias(buffer.tensor, buffers[store.buffer].tensor);
  });
}

int64_t Nest::bytes() const {
  auto bytesIn = [&](const Buffer &buffer) {
    return buffer.tensor ? tensors->bytesOf(buffer.tensor)
                         : tensors->most(buffer.end) * bytesOf(buffer.element);
  };
  SmallVector<int64_t> read(buffers.size()), written(buffers.size());
  auto add = [&](int64_t &sum, unsigned buffer, Variables variables) {
    sum = std::min(sum + most(variables) * bytesOf(buffers[buffer].element),
                   bytesIn(buffers[buffer]));
  };
  for (const Node &node : nodes)
    if (node.kind == Node::Load)
      add(read[node.buffer], node.buffer, node.variables);
  for (const Store &store : stores)
    add(written[store.buffer], store.buffer, store.variables);
  uint64_t total = 0;
  for (int64_t each : llvm::concat<int64_t>(read, written))
    total = llvm::SaturatingAdd<uint64_t>(total, each);
  return static_cast<int64_t>(std::min<uint64_t>(total, INT64_MAX / 4));
}

} // namespace tilewright::graph
