//===- Eager.h - The part of tilewright.numpy that runs at once -*- C++ -*-===//
//
// A small NumPy operation takes less time than a call of a Python function. So
// an array's operators, its indexing and the calls of NumPy's functions start
// here, and go to Python only if there is something to compute or to decide.
//
// Functions that give an object follow CPython: null means that an error is
// set. Those named `try...` also give null, with no error, if they do not
// apply.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PYTHON_EAGER_EAGER_H
#define TILEWRIGHT_PYTHON_EAGER_EAGER_H

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tilewrightArrayApi
#define PY_UFUNC_UNIQUE_SYMBOL tilewrightUfuncApi
#ifndef TILEWRIGHT_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include <algorithm>
#include <array>
#include <span>

namespace tilewright::eager {

namespace nb = nanobind;

/// The state of one of our arrays. `_eager.pyi` describes the fields, which are
/// null where Python sees None.
struct Handle {
  PyObject head;
  PyArrayObject *host, *source;
  Handle *base;
  PyObject *value, *steps, *shape, *weakReferences;

  /// The array that it is a view of, or itself.
  Handle *root();
  /// The elements, if they are in the host's memory and up to date.
  PyArrayObject *atHand();
  /// Whether nothing but this array and its views reads its memory.
  bool isExclusive() { return !root()->value; }
};

/// It stands for an object of NumPy's, which is what NumPy gets in its place.
struct Proxy {
  PyObject head;
  PyObject *target;
};

/// What Python installs. `_eager.pyi` describes it.
struct Hooks {
  PyTypeObject *handle, *proxy, *array;
  nb::handle scope, dispatch, operators, expose, pin;
};
extern Hooks hooks;

template <typename T>
PyObject *asObject(T *pointer) {
  return reinterpret_cast<PyObject *>(pointer);
}
template <typename T>
T *as(nb::handle object) {
  return reinterpret_cast<T *>(object.ptr());
}
template <typename F>
PyType_Slot slot(int number, F *function) {
  return {number, reinterpret_cast<void *>(function)};
}

inline PyMethodDef method(const char *name, PyCFunctionWithKeywords function) {
  return {name,
          reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_VARARGS | METH_KEYWORDS, nullptr};
}

/// It lives as long as the process.
inline PyObject *fromNumPy(const char *name) {
  return nb::object(nb::module_::import_("numpy").attr(name)).release().ptr();
}

/// Null unless it is one of our arrays. A lazy scalar is not one.
inline Handle *arrayIn(nb::handle object) {
  return Py_TYPE(object.ptr()) == hooks.array ? as<Handle>(object) : nullptr;
}

inline npy_intp sizeOf(PyArrayObject *array) {
  npy_intp size = 1;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis)
    size *= PyArray_DIM(array, axis);
  return size;
}

/// The shape to which some arrays broadcast, if they do.
struct Broadcast {
  void add(PyArrayObject *array) {
    for (int back = 0; back < PyArray_NDIM(array); ++back) {
      npy_intp extent = PyArray_DIM(array, PyArray_NDIM(array) - 1 - back);
      if (back == rank)
        reversed[rank++] = extent;
      else
        reversed[back] = std::max(reversed[back], extent);
    }
  }
  double volume() const {
    double product = 1;
    for (int back = 0; back < rank; ++back)
      product *= reversed[back];
    return product;
  }

  int rank = 0;
  std::array<npy_intp, NPY_MAXDIMS> reversed;
};

/// The addresses from an array's lowest byte to the end of its highest.
struct Bytes {
  explicit Bytes(PyArrayObject *array);
  bool contains(Bytes other) const {
    return first <= other.first && other.end <= end;
  }
  bool overlaps(Bytes other) const {
    return first < other.end && other.first < end;
  }

  char *first, *end;
};

/// The largest volume that goes straight to NumPy. It is negative if none does.
npy_intp quickVolume();

/// Whether kernels take its type. If not, its size does not matter.
inline bool isCompiled(PyArrayObject *array) {
  int type = PyArray_TYPE(array);
  return type <= NPY_DOUBLE || type == NPY_HALF || PyTypeNum_ISUSERDEF(type);
}

// Blocks.cpp
/// Smaller blocks seldom go back to the system.
inline constexpr size_t leastKeptBytes = 64 << 10;

/// An array of NumPy's in C order, whose elements are unset. `type` is a
/// number's.
nb::object makeArray(PyArray_Descr *type, std::span<const npy_intp> shape);

/// While it lives, NumPy's new arrays get blocks that earlier ones have freed.
class KeptBlocks {
public:
  /// It does nothing if so many elements would make no large block.
  explicit KeptBlocks(double elements) {
    if (elements * sizeof(double) >= leastKeptBytes)
      enter();
  }
  KeptBlocks(const KeptBlocks &) = delete;
  ~KeptBlocks() {
    if (outer)
      leave();
  }

private:
  void enter();
  void leave();

  nb::object outer;
};

// Handle.cpp
/// An array of NumPy's with the type of `like`, which keeps `owner` alive.
nb::object arrayAt(char *address, std::span<const npy_intp> extents,
                   const npy_intp *strides, PyArrayObject *like,
                   nb::object owner);
nb::object makeHandleType();
/// An array on fresh and contiguous memory.
nb::object own(nb::handle array);
/// A view of `root`. `array` lies in the memory of that.
nb::object viewOf(Handle *root, nb::handle array);

// Operators.cpp and Indexing.cpp
std::span<const PyType_Slot> operatorSlots();
std::span<const PyType_Slot> indexingSlots();
/// Calls the hook for the method of `numpy.ndarray` with this name.
PyObject *dispatchOperator(const char *name,
                           std::initializer_list<PyObject *> operands);
nb::object tryUfunc(PyObject *ufunc, std::span<PyObject *const> operands);
/// `function` is NumPy's `dot` or `matmul`.
nb::object tryProduct(PyObject *function, PyObject *left, PyObject *right);

// Loops.cpp
void prepareLoops();
/// The operands are NumPy's arrays, and numbers. `out` is null, or one of them.
nb::object tryLoop(PyObject *ufunc, std::span<const nb::object> operands,
                   PyArrayObject *out);
/// Of matrices and vectors. It gives one of our arrays, or a scalar.
nb::object tryMatmul(PyObject *ufunc, PyArrayObject *left,
                     PyArrayObject *right);
/// As `ufunc.reduce`, which starts from `identity`. `axes` may be null.
nb::object tryFold(PyObject *ufunc, PyObject *identity, PyArrayObject *array,
                   PyObject *axes);

// Lending.cpp
/// An array on fresh memory. One that is no view is always in C order, so any
/// other layout becomes a view of such an array.
nb::object ownInAnyOrder(PyArrayObject *array);
/// What NumPy gave, with our arrays in place of its own. It may hold views of
/// the `operands`.
nb::object adopt(nb::object result, std::span<Handle *const> operands = {});
/// Calls NumPy's function on the memory of the arrays, which are at hand.
/// It is quicker if the function is known to keep none of them.
nb::object forward(nb::handle function, nb::handle arguments,
                   nb::handle keywords, bool mayKeep = true);

// Function.cpp
nb::object makeProxyType();
nb::object makeFunctionType();

} // namespace tilewright::eager

#endif // TILEWRIGHT_PYTHON_EAGER_EAGER_H
