//===- Lending.cpp - Lending memory to NumPy, and adopting its results ----===//
//
// Nothing here knows what a function does. Addresses tell whether a result is a
// view of an operand. Counts of references tell whether it is fresh, and
// whether NumPy has kept an operand.
//
//===----------------------------------------------------------------------===//

#include "Trees.h"

#include <numeric>
#include <vector>

namespace tilewright::eager {
namespace {

nb::object alias(PyArrayObject *array, nb::object owner) {
  npy_intp *extents = PyArray_DIMS(array);
  return arrayAt(PyArray_BYTES(array), {extents, extents + PyArray_NDIM(array)},
                 PyArray_STRIDES(array), array, std::move(owner));
}

class Adopter {
public:
  /// NumPy was given each of `lent` for the operand at its position.
  Adopter(std::span<Handle *const> operands, std::span<const nb::object> lent,
          bool mayKeep)
      : operands(operands), lent(lent), mayKeep(mayKeep) {}

  /// The caller has one reference to `result`. `siblings` other results may
  /// have the same base.
  nb::object operator()(nb::handle result, Py_ssize_t siblings = 0) {
    PyObject *x = result.ptr();
    if (PyArray_CheckExact(x))
      return adoptArray(as<PyArrayObject>(x), siblings);
    if (PyTuple_Check(x) || PyList_CheckExact(x))
      return Py_REFCNT(x) == 1 ? adoptItems(result) : nb::borrow(result);
    if (x == Py_None || PyArray_IsAnyScalar(x) || PyArray_DescrCheck(x))
      return nb::borrow(result);
    return nb::steal(
        PyObject_CallFunctionObjArgs(hooks.expose.ptr(), x, nullptr));
  }

private:
  nb::object adoptItems(nb::handle sequence) {
    // The results of `nonzero`, for one, are the columns of a single array.
    PyObject *base = nullptr;
    Py_ssize_t sharers = 0;
    mapItems(sequence, [&](PyObject *item) {
      if (PyArray_CheckExact(item)) {
        PyObject *its = PyArray_BASE(as<PyArrayObject>(item));
        base = base ? base : its;
        sharers += its && its == base;
      }
      return nb::borrow(item);
    });
    return mapItems(sequence, [&](PyObject *item) {
      bool shares = PyArray_CheckExact(item) && base &&
                    PyArray_BASE(as<PyArrayObject>(item)) == base;
      return (*this)(item, shares ? sharers - 1 : 0);
    });
  }

  nb::object adoptArray(PyArrayObject *array, Py_ssize_t siblings) {
    for (size_t n = 0; n < lent.size(); ++n)
      if (lent[n].ptr() == asObject(array))
        return nb::borrow(asObject(operands[n]));
    PyObject *base = PyArray_BASE(array);
    if (base && !sizeOf(array))
      return adopt(nb::steal(PyArray_NewCopy(array, NPY_CORDER)));
    for (Handle *operand : base ? operands : operands.first(0)) {
      PyArrayObject *memory = operand->root()->host;
      if (!memory || !Bytes(memory).contains(Bytes(array)))
        continue;
      // One that came from a loan would keep that alive.
      nb::object view = !mayKeep ? nb::borrow(asObject(array))
                                 : alias(array, nb::borrow(asObject(memory)));
      return view ? viewOf(operand->root(), view) : view;
    }
    PyObject *owner = base ? base : asObject(array);
    bool isFresh =
        Py_REFCNT(asObject(array)) == 1 && Py_REFCNT(owner) == 1 + siblings &&
        PyArray_Check(owner) &&
        PyArray_CHKFLAGS(as<PyArrayObject>(owner), NPY_ARRAY_OWNDATA);
    // Memory that is someone else's stays in an array of NumPy's.
    if (!isFresh || !PyArray_ISWRITEABLE(array))
      return nb::borrow(asObject(array));
    return siblings ? adopt(nb::steal(PyArray_NewCopy(array, NPY_CORDER)))
                    : ownInAnyOrder(array);
  }

  std::span<Handle *const> operands;
  std::span<const nb::object> lent;
  bool mayKeep;
};

class Loans {
public:
  explicit Loans(bool mayKeep) : mayKeep(mayKeep) {}

  nb::object operator()(nb::handle argument) {
    PyObject *x = argument.ptr();
    if (PyObject_TypeCheck(x, hooks.proxy))
      return nb::borrow(as<Proxy>(x)->target);
    if (PyType_Check(x) &&
        PyObject_TypeCheck(x, Py_TYPE(asObject(hooks.array))))
      return nb::steal(PyObject_GetAttrString(x, "_mirrored"));
    Handle *handle = arrayIn(x);
    if (!handle)
      return nb::borrow(argument);
    if (auto found = std::ranges::find(operands, handle);
        found != operands.end())
      return lent[found - operands.begin()];
    PyArrayObject *elements = handle->atHand();
    if (!elements) {
      PyErr_SetString(PyExc_RuntimeError,
                      "an array was written while it was passed to NumPy");
      return {};
    }
    // NumPy skips an array when it looks for a view's base, but not a tuple.
    // So every view that is made of the loan keeps the loan itself alive.
    nb::object loan =
        mayKeep ? alias(elements, nb::steal(PyTuple_Pack(1, elements)))
                : nb::borrow(asObject(elements));
    if (loan) {
      operands.push_back(handle);
      lent.push_back(loan);
    }
    return loan;
  }

  nb::object adopt(nb::handle result) const {
    return Adopter(operands, lent, mayKeep)(result);
  }

  npy_intp countElements() const {
    npy_intp total = 0;
    for (nb::handle loan : lent)
      total += sizeOf(as<PyArrayObject>(loan));
    return total;
  }

  /// Tells Python of those that NumPy has kept.
  bool settle() const {
    for (size_t n = 0; mayKeep && n < lent.size(); ++n)
      if (Py_REFCNT(lent[n].ptr()) > 1 &&
          !nb::steal(PyObject_CallFunctionObjArgs(hooks.pin.ptr(), operands[n],
                                                  lent[n].ptr(), nullptr)))
        return false;
    return true;
  }

private:
  std::vector<Handle *> operands;
  std::vector<nb::object> lent;
  bool mayKeep;
};

} // namespace

nb::object ownInAnyOrder(PyArrayObject *array) {
  if (PyArray_IS_C_CONTIGUOUS(array))
    return own(asObject(array));
  std::vector<npy_intp> axes(PyArray_NDIM(array));
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](npy_intp axis) {
    return PyArray_STRIDE(array, axis);
  });
  PyArray_Dims order{axes.data(), PyArray_NDIM(array)};
  nb::object ordered = nb::steal(PyArray_Transpose(array, &order));
  if (!ordered)
    return {};
  if (!PyArray_IS_C_CONTIGUOUS(as<PyArrayObject>(ordered)))
    return adopt(nb::steal(PyArray_NewCopy(array, NPY_CORDER)));
  nb::object root = own(ordered);
  return root ? viewOf(as<Handle>(root), asObject(array)) : root;
}

nb::object adopt(nb::object result, std::span<Handle *const> operands) {
  return result ? Adopter(operands, {}, false)(result) : std::move(result);
}

nb::object forward(nb::handle function, nb::handle arguments,
                   nb::handle keywords, bool mayKeep) {
  Loans loans(mayKeep);
  nb::object result;
  {
    nb::object positional = mapLeaves(arguments, loans), named;
    if (positional && keywords)
      named = mapLeaves(keywords, loans);
    if (!positional || (keywords && !named))
      return {};
    KeptBlocks kept(loans.countElements());
    result =
        nb::steal(PyObject_Call(function.ptr(), positional.ptr(), named.ptr()));
  }
  if (result)
    result = loans.adopt(result);
  return result && loans.settle() ? result : nb::object();
}

} // namespace tilewright::eager
