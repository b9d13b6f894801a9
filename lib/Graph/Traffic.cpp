//===- Traffic.cpp - What a nest moves to and from memory -----------------===//

#include "Traffic.h"

#include <cmath>

namespace tilewright::graph {

Traffic::Traffic(const Nest &nest) : nest(nest) {
  auto add = [&](const Index &address, Variables variables, unsigned buffer,
                 double factor) {
    int64_t bytes = bytesOf(nest.buffers[buffer].element);
    accesses.push_back({address, variables, bytes,
                        factor * static_cast<double>(bytes) *
                            static_cast<double>(nest.most(variables))});
  };
  for (const Node &node : nest.nodes)
    if (node.kind == Node::Load)
      add(node.index, node.variables, node.buffer, 1);
  for (const Store &store : nest.stores)
    add(store.address, store.variables, store.buffer, 2);
}

std::optional<unsigned> Traffic::longest(Variables among) const {
  SmallVector<unsigned> list = listOf(among);
  if (list.empty())
    return std::nullopt;
  return *llvm::max_element(llvm::reverse(list), [&](unsigned a, unsigned b) {
    return most(a) < most(b);
  });
}

std::optional<unsigned> Traffic::mostContiguous(Variables among) const {
  std::optional<unsigned> best = longest(among);
  double heaviest = 0;
  for (unsigned variable : listOf(among)) {
    double weight = 0;
    // A small stride still uses most of what it fetches.
    for (const WeightedAccess &access : accesses)
      if (int64_t stride = access.address.slope(variableAtom(variable))
                               .constant()
                               .value_or(0))
        weight += access.weight / std::pow(static_cast<double>(stride), 2);
    if (weight > 0 && weight >= heaviest)
      std::tie(best, heaviest) = std::pair(variable, weight);
  }
  return best;
}

Variables Traffic::nearerThan(unsigned variable, Variables among) const {
  Variables nearer = 0;
  for (const WeightedAccess &access : accesses) {
    auto strideOf = [&](unsigned each) {
      return access.address.slope(variableAtom(each))
          .constant()
          .value_or(INT64_MAX);
    };
    if ((access.variables & among) == among)
      for (unsigned each : listOf(among))
        if (0 < strideOf(each) && strideOf(each) < strideOf(variable))
          nearer |= only(each);
  }
  return nearer;
}

Alignment Traffic::alignmentOf(Variables spanned, std::optional<unsigned> row,
                               std::optional<unsigned> col, Variables fixed,
                               Index &reference) const {
  const WeightedAccess *heaviest = nullptr;
  for (const WeightedAccess &access : accesses)
    if (access.runsAlong(col) && (access.variables & spanned) == spanned &&
        (!heaviest || access.weight > heaviest->weight))
      heaviest = &access;
  if (!heaviest)
    return {};
  reference = heaviest->address - variableAtom(*col);
  Alignment alignment = {8 * heaviest->elementBytes,
                         reference.alignment(kMostAlignment)};
  if (row)
    alignment.pitch =
        reference.slope(variableAtom(*row)).alignment(kMostAlignment);
  alignment.mayPeel = llvm::all_of(listOf(fixed), [&](unsigned variable) {
    return reference.slope(variableAtom(variable)).alignment(kMostAlignment) *
               heaviest->elementBytes >=
           hw::kVectorBytes;
  });
  nest.space.forEachAtom(reference, [&](Atom atom) {
    alignment.mayPeel &=
        atom.kind == Atom::Symbol || atom.kind == Atom::Variable;
  });
  return alignment;
}

} // namespace tilewright::graph
