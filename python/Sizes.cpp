//===- Sizes.cpp - The compiler's index algebra, for Python's sizes -------===//

#include "Bindings.h"
#include "tilewright/Graph/Index.h"

#include "llvm/ADT/Hashing.h"

#include <nanobind/operators.h>

namespace tilewright::python {
namespace {

using graph::Atom;
using graph::Index;
/// The symbols that each term multiplies, and its coefficient.
using Terms = std::vector<std::pair<std::vector<unsigned>, int64_t>>;

Index symbol(unsigned number) { return Atom{Atom::Symbol, number}; }

Terms termsOf(const Index &index) {
  Terms terms;
  for (const Index::Term &term : index.terms()) {
    terms.emplace_back().second = term.coefficient;
    for (Atom atom : term.atoms)
      terms.back().first.push_back(atom.number);
  }
  return terms;
}

Index sumOf(const Terms &terms) {
  Index sum;
  for (const auto &[symbols, coefficient] : terms)
    sum = sum +
          graph::product(llvm::map_to_vector(symbols, symbol)) * coefficient;
  return sum;
}

size_t hashOf(const Index &index) {
  llvm::hash_code hash(0);
  for (const auto &[symbols, coefficient] : termsOf(index))
    hash = llvm::hash_combine(hash, ArrayRef(symbols), coefficient);
  return hash;
}

/// Binds an operator whose result is an `int` whenever it is constant.
template <typename Operation>
void define(nb::class_<Index> &type, const char *name, Operation operation) {
  auto apply = [=](const Index &a, const Index &b) {
    Index result = operation(a, b);
    std::optional<int64_t> constant = result.constant();
    return constant ? nb::cast(*constant) : nb::cast(std::move(result));
  };
  type.def(name, apply, nb::is_operator());
}

} // namespace

void bindSizes(nb::module_ &module) {
  nb::class_<Index> type(module, "Polynomial");
  type.def(nb::init_implicit<int64_t>())
      .def_static("symbol", symbol)
      .def_prop_ro("terms", termsOf)
      .def(nb::self == nb::self) // NOLINT(misc-redundant-expression)
      .def("__hash__", hashOf)
      .def("__getstate__", termsOf)
      .def("__setstate__", [](Index *self, const Terms &terms) {
        new (self) Index(sumOf(terms));
      });
  for (const char *name : {"__add__", "__radd__"})
    define(type, name, std::plus());
  for (const char *name : {"__mul__", "__rmul__"})
    define(type, name, std::multiplies());
  define(type, "__sub__", std::minus());
  define(type, "__rsub__", [](auto &a, auto &b) { return b - a; });
}

} // namespace tilewright::python
