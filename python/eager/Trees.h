//===- Trees.h - Arguments, with the containers around them -----*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_EAGER_TREES_H
#define TILEWRIGHT_PYTHON_EAGER_TREES_H

#include "Eager.h"

namespace tilewright::eager {

/// A list that holds itself is followed this far.
constexpr int deepestTree = NPY_MAXDIMS + 4;

/// A list, tuple or named tuple like `model`, of the items in a list.
inline nb::object sequenceLike(nb::handle model, nb::object items) {
  if (PyList_Check(model.ptr()))
    return items;
  if (PyTuple_CheckExact(model.ptr()) || !nb::hasattr(model, "_make"))
    return nb::steal(PyList_AsTuple(items.ptr()));
  return nb::steal(PyObject_CallMethod(model.ptr(), "_make", "O", items.ptr()));
}

/// Maps a list's or a tuple's items. If none changes, it gives the sequence.
template <typename F>
nb::object mapItems(nb::handle sequence, F &&function) {
  PyObject *given = sequence.ptr();
  bool isList = PyList_Check(given);
  nb::object items;
  for (Py_ssize_t n = 0; n < Py_SIZE(given); ++n) {
    PyObject *item =
        isList ? PyList_GetItem(given, n) : PyTuple_GetItem(given, n);
    nb::object mapped = function(item);
    if (!mapped)
      return {};
    if (!items && mapped.ptr() == item)
      continue;
    // Later items get no other reference, which would hide that they are fresh.
    if (!items) {
      nb::object before = nb::steal(PySequence_GetSlice(given, 0, n));
      if (before)
        items = nb::steal(PySequence_List(before.ptr()));
      if (!items)
        return {};
    }
    if (PyList_Append(items.ptr(), mapped.ptr()) < 0)
      return {};
  }
  return items ? sequenceLike(sequence, std::move(items))
               : nb::borrow(sequence);
}

/// Maps what is in lists, tuples and dictionaries, however nested. Only the
/// containers that change are copied. It stops at the first null.
template <typename F>
nb::object mapLeaves(nb::handle tree, F &&function, int depth = 0) {
  PyObject *given = tree.ptr();
  auto descend = [&](nb::handle item) {
    return mapLeaves(item, function, depth + 1);
  };
  if (depth == deepestTree)
    return function(tree);
  if (PyTuple_Check(given) || PyList_CheckExact(given))
    return mapItems(tree, descend);
  if (!PyDict_CheckExact(given))
    return function(tree);
  nb::object copy;
  PyObject *key, *item;
  for (Py_ssize_t at = 0; PyDict_Next(given, &at, &key, &item);) {
    nb::object mapped = descend(item);
    if (!mapped)
      return {};
    if (mapped.ptr() == item)
      continue;
    if (!copy)
      copy = nb::steal(PyDict_Copy(given));
    if (!copy || PyDict_SetItem(copy.ptr(), key, mapped.ptr()) < 0)
      return {};
  }
  return copy ? copy : nb::borrow(tree);
}

} // namespace tilewright::eager

#endif // TILEWRIGHT_PYTHON_EAGER_TREES_H
