//===- Indexing.cpp - Reading and writing parts of arrays at hand ---------===//

#include "Trees.h"

#include <numeric>

namespace tilewright::eager {
namespace {

/// The elements, unless one of them may refer to the array's memory, as a
/// record does, or keep what is written, as an object does.
PyArrayObject *plainElements(PyObject *self) {
  Handle *handle = arrayIn(self);
  PyArrayObject *array = handle ? handle->atHand() : nullptr;
  return array && PyArray_TYPE(array) != NPY_VOID &&
                 PyArray_TYPE(array) != NPY_OBJECT
             ? array
             : nullptr;
}

/// What a key of integers, slices and `None` selects.
class Part {
public:
  /// Fails for any other key, and for one that NumPy would refuse.
  bool find(PyArrayObject *array, PyObject *key) {
    whole = array;
    address = PyArray_BYTES(array);
    bool isTuple = PyTuple_CheckExact(key);
    Py_ssize_t count = isTuple ? Py_SIZE(key) : 1;
    if (count + PyArray_NDIM(array) > NPY_MAXDIMS)
      return false;
    for (Py_ssize_t n = 0; n < count; ++n)
      if (!take(isTuple ? PyTuple_GetItem(key, n) : key))
        return false;
    for (; axis < PyArray_NDIM(array); ++axis)
      keep(PyArray_DIM(array, axis), PyArray_STRIDE(array, axis));
    return true;
  }

  bool isElement() const { return rank == 0; }
  npy_intp size() const {
    return std::reduce(extents, extents + rank, npy_intp{1}, std::multiplies());
  }

  nb::object view() const {
    return arrayAt(address, {extents, extents + rank}, strides, whole,
                   nb::borrow(asObject(whole)));
  }

  char *address;

private:
  bool take(PyObject *item) {
    if (item == Py_None)
      return keep(1, 0);
    if (axis == PyArray_NDIM(whole))
      return false;
    npy_intp extent = PyArray_DIM(whole, axis),
             stride = PyArray_STRIDE(whole, axis);
    ++axis;
    if (PyLong_CheckExact(item) || PyArray_IsScalar(item, Integer)) {
      int overflow;
      npy_intp index = PyLong_AsLongAndOverflow(item, &overflow);
      if (index == -1 && PyErr_Occurred())
        return declined();
      if (overflow || index < -extent || index >= extent)
        return false;
      address += (index < 0 ? index + extent : index) * stride;
      return true;
    }
    if (!PySlice_Check(item))
      return false;
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(item, &start, &stop, &step) < 0)
      return declined();
    npy_intp length = PySlice_AdjustIndices(extent, &start, &stop, step);
    address += length ? start * stride : 0;
    return keep(length, length > 1 ? step * stride : stride);
  }

  /// NumPy will raise its own error.
  static bool declined() {
    PyErr_Clear();
    return false;
  }

  bool keep(npy_intp extent, npy_intp stride) {
    extents[rank] = extent;
    strides[rank++] = stride;
    return true;
  }

  PyArrayObject *whole;
  int axis = 0, rank = 0;
  npy_intp extents[NPY_MAXDIMS], strides[NPY_MAXDIMS];
};

/// A key or a value, with the elements in place of each array of ours.
struct Unwrapped {
  explicit Unwrapped(PyObject *given) {
    // A list of indices counts as an array.
    hasArray = PyList_Check(given);
    for (Py_ssize_t n = 0; PyTuple_Check(given) && n < Py_SIZE(given); ++n)
      hasArray |= PyList_Check(PyTuple_GetItem(given, n));
    object = mapLeaves(given, [&](nb::handle leaf) -> nb::object {
      PyObject *x = leaf.ptr();
      if (PySlice_Check(x) || PyLong_CheckExact(x))
        return nb::borrow(leaf);
      if (Handle *handle = arrayIn(x))
        x = asObject(handle->atHand());
      else if (PyObject_TypeCheck(x, hooks.handle))
        return {};
      if (x && PyArray_Check(x)) {
        hasArray = true;
        largest = std::max(largest, sizeOf(as<PyArrayObject>(x)));
      }
      return nb::borrow(x);
    });
  }

  /// Null if one is not at hand.
  nb::object object;
  bool hasArray = false;
  /// The most elements that one of its arrays has.
  npy_intp largest = 0;
};

nb::object tryRead(PyObject *self, PyObject *key) {
  PyArrayObject *array = plainElements(self);
  if (!array)
    return {};
  Handle *handle = as<Handle>(self);
  nb::object kept = nb::borrow(asObject(array));
  Part part;
  bool isFound = part.find(array, key);
  if (isFound && part.isElement())
    return nb::steal(
        PyArray_Scalar(part.address, PyArray_DESCR(array), kept.ptr()));
  // A slice's ends may have run any code.
  if (handle->atHand() != array ||
      !PyArray_IS_C_CONTIGUOUS(handle->root()->host))
    return {};
  if (isFound) {
    nb::object view = part.view();
    return view ? viewOf(handle->root(), view) : view;
  }
  Unwrapped index(key);
  if (!index.object || (index.hasArray && quickVolume() < 0))
    return {};
  KeptBlocks blocks(index.largest);
  // NumPy's own short cut is only for indices of one type.
  if (PyObject *given = index.object.ptr();
      PyArray_CheckExact(given) && PyArray_NDIM(array) == 1 &&
      PyArray_IS_C_CONTIGUOUS(array) &&
      PyArray_ISINTEGER(as<PyArrayObject>(given)) &&
      PyArray_ITEMSIZE(as<PyArrayObject>(given)) < NPY_SIZEOF_INTP)
    return adopt(nb::steal(PyArray_Return(as<PyArrayObject>(
        PyArray_TakeFrom(array, given, 0, nullptr, NPY_RAISE)))));
  return adopt(nb::steal(PyObject_GetItem(kept.ptr(), index.object.ptr())),
               std::array{handle});
}

PyObject *read(PyObject *self, PyObject *key) {
  nb::object result = tryRead(self, key);
  return result || PyErr_Occurred() ? result.release().ptr()
                                    : dispatchOperator("getitem", {self, key});
}

/// Gives None once it has written. A large part is Python's, since the ranks of
/// a job may share that work.
nb::object tryWrite(PyObject *self, PyObject *key, PyObject *value) {
  PyArrayObject *array = plainElements(self);
  nb::object kept = nb::borrow(asObject(array));
  Part part;
  bool isFound = array && part.find(array, key);
  if (!array || !as<Handle>(self)->isExclusive() || !PyArray_ISWRITEABLE(array))
    return {};
  auto checked = [](int status) {
    return status < 0 ? nb::object() : nb::none();
  };
  if (isFound && part.isElement() && PyArray_IsAnyScalar(value))
    return checked(PyArray_Pack(PyArray_DESCR(array), part.address, value));
  Unwrapped given(value);
  npy_intp most = quickVolume();
  if (!given.object || (isFound ? part.size() : 0) > most)
    return {};
  if (isFound && !part.isElement() && PyArray_CheckExact(given.object.ptr())) {
    nb::object view = part.view();
    return view ? checked(PyArray_CopyInto(as<PyArrayObject>(view),
                                           as<PyArrayObject>(given.object)))
                : view;
  }
  Unwrapped index(key);
  if (!index.object || (!isFound && !index.hasArray && sizeOf(array) > most))
    return {};
  return checked(
      PyObject_SetItem(kept.ptr(), index.object.ptr(), given.object.ptr()));
}

int write(PyObject *self, PyObject *key, PyObject *value) {
  if (!value) {
    PyErr_SetString(PyExc_ValueError, "cannot delete array elements");
    return -1;
  }
  nb::object done = tryWrite(self, key, value);
  if (!done && !PyErr_Occurred())
    done = nb::steal(dispatchOperator("setitem", {self, key, value}));
  return done ? 0 : -1;
}

} // namespace

std::span<const PyType_Slot> indexingSlots() {
  static const std::array slots{slot(Py_mp_subscript, read),
                                slot(Py_mp_ass_subscript, write)};
  return slots;
}

} // namespace tilewright::eager
