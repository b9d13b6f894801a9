//===- Operators.cpp - Operators and ufuncs on small arrays ---------------===//

#include "Eager.h"

#include <string>
#include <utility>
#include <vector>

namespace tilewright::eager {

PyObject *dispatchOperator(const char *name,
                           std::initializer_list<PyObject *> operands) {
  nb::object function =
      nb::steal(PyMapping_GetItemString(hooks.operators.ptr(), name));
  nb::object arguments = nb::steal(PyTuple_New(operands.size()));
  if (!function || !arguments)
    return nullptr;
  for (Py_ssize_t n = 0; PyObject *operand : operands)
    PyTuple_SetItem(arguments.ptr(), n++, Py_NewRef(operand));
  return PyObject_CallFunction(hooks.dispatch.ptr(), "OO{}", function.ptr(),
                               arguments.ptr());
}

namespace {

/// One or two operands, as NumPy takes them.
class Operands {
public:
  /// Fails unless each is a number, or an array that is at hand.
  bool take(std::span<PyObject *const> given) {
    for (PyObject *operand : given) {
      if (Handle *handle = arrayIn(operand))
        operand = asObject(handle->atHand());
      if (!operand)
        return false;
      if (PyArray_CheckExact(operand)) {
        shape.add(as<PyArrayObject>(operand));
        hasArray = true;
        hasOtherType |= !isCompiled(as<PyArrayObject>(operand));
      } else if (!PyArray_IsAnyScalar(operand)) {
        return false;
      }
      objects[count++] = nb::borrow(operand);
    }
    return true;
  }
  bool suitNumPy() const {
    npy_intp most = hasArray ? quickVolume() : 0;
    return !hasArray || (hasOtherType ? 0 : shape.volume()) <= most;
  }
  double volume() const { return shape.volume(); }
  std::span<const nb::object> all() const { return {objects.data(), count}; }
  PyObject *operator[](size_t n) const { return objects[n].ptr(); }

private:
  std::array<nb::object, 2> objects;
  size_t count = 0;
  bool hasArray = false, hasOtherType = false;
  Broadcast shape;
};

/// Runs the ufunc's loop, or else `general`, which takes the `Operands`.
template <typename F>
nb::object tryElementwise(PyObject *ufunc, std::span<PyObject *const> given,
                          F &&general) {
  Operands operands;
  if (!operands.take(given) || !operands.suitNumPy())
    return {};
  if (nb::object result = tryLoop(ufunc, operands.all(), nullptr))
    return own(result);
  if (PyErr_Occurred())
    return {};
  KeptBlocks kept(operands.volume());
  return adopt(nb::steal(general(operands)));
}

struct Binary {
  /// In `__add__` and its kin.
  const char *name;
  /// Null if the operator is more than its ufunc's loop.
  const char *ufunc;
  int slot, inPlaceSlot;
  binaryfunc apply, applyInPlace;
};

constexpr Binary binaries[] = {
    {"add", "add", Py_nb_add, Py_nb_inplace_add, PyNumber_Add,
     PyNumber_InPlaceAdd},
    {"sub", "subtract", Py_nb_subtract, Py_nb_inplace_subtract,
     PyNumber_Subtract, PyNumber_InPlaceSubtract},
    {"mul", "multiply", Py_nb_multiply, Py_nb_inplace_multiply,
     PyNumber_Multiply, PyNumber_InPlaceMultiply},
    {"truediv", "divide", Py_nb_true_divide, Py_nb_inplace_true_divide,
     PyNumber_TrueDivide, PyNumber_InPlaceTrueDivide},
    {"floordiv", "floor_divide", Py_nb_floor_divide, Py_nb_inplace_floor_divide,
     PyNumber_FloorDivide, PyNumber_InPlaceFloorDivide},
    {"mod", "remainder", Py_nb_remainder, Py_nb_inplace_remainder,
     PyNumber_Remainder, PyNumber_InPlaceRemainder},
    {"and", nullptr, Py_nb_and, Py_nb_inplace_and, PyNumber_And,
     PyNumber_InPlaceAnd},
    {"or", nullptr, Py_nb_or, Py_nb_inplace_or, PyNumber_Or,
     PyNumber_InPlaceOr},
    {"xor", nullptr, Py_nb_xor, Py_nb_inplace_xor, PyNumber_Xor,
     PyNumber_InPlaceXor},
    {"lshift", nullptr, Py_nb_lshift, Py_nb_inplace_lshift, PyNumber_Lshift,
     PyNumber_InPlaceLshift},
    {"rshift", nullptr, Py_nb_rshift, Py_nb_inplace_rshift, PyNumber_Rshift,
     PyNumber_InPlaceRshift},
    {"pow", nullptr, Py_nb_power, Py_nb_inplace_power,
     [](PyObject *a, PyObject *b) { return PyNumber_Power(a, b, Py_None); },
     [](PyObject *a, PyObject *b) {
       return PyNumber_InPlacePower(a, b, Py_None);
     }}};
std::array<PyObject *, std::size(binaries)> binaryUfuncs;

PyObject *dispatchBinary(const char *name, PyObject *left, PyObject *right) {
  if (PyErr_Occurred())
    return nullptr;
  if (PyObject_TypeCheck(left, hooks.handle))
    return dispatchOperator(name, {left, right});
  return dispatchOperator(("r" + std::string(name)).c_str(), {right, left});
}

template <size_t N>
PyObject *binary(PyObject *left, PyObject *right) {
  nb::object result = tryElementwise(
      binaryUfuncs[N], std::array{left, right},
      [](const Operands &x) { return binaries[N].apply(x[0], x[1]); });
  return result ? result.release().ptr()
                : dispatchBinary(binaries[N].name, left, right);
}

template <size_t N>
PyObject *inPlace(PyObject *self, PyObject *other) {
  Operands x;
  if (!as<Handle>(self)->isExclusive() || !x.take(std::array{self, other}) ||
      !x.suitNumPy())
    return dispatchOperator(("i" + std::string(binaries[N].name)).c_str(),
                            {self, other});
  nb::object done = tryLoop(binaryUfuncs[N], x.all(), as<PyArrayObject>(x[0]));
  if (!done && !PyErr_Occurred())
    done = nb::steal(binaries[N].applyInPlace(x[0], x[1]));
  return done ? Py_NewRef(self) : nullptr;
}

/// The slots of `**` also take a modulus.
template <binaryfunc Slot>
PyObject *withoutModulus(PyObject *left, PyObject *right, PyObject *modulus) {
  return modulus == Py_None ? Slot(left, right) : Py_NewRef(Py_NotImplemented);
}

template <size_t N>
void addBinary(std::vector<PyType_Slot> &slots) {
  const Binary &entry = binaries[N];
  binaryUfuncs[N] = entry.ufunc ? fromNumPy(entry.ufunc) : nullptr;
  if (entry.slot == Py_nb_power) {
    slots.push_back(slot(entry.slot, withoutModulus<binary<N>>));
    slots.push_back(slot(entry.inPlaceSlot, withoutModulus<inPlace<N>>));
  } else {
    slots.push_back(slot(entry.slot, binary<N>));
    slots.push_back(slot(entry.inPlaceSlot, inPlace<N>));
  }
}

struct Other {
  const char *name, *ufuncName;
  PyObject *ufunc = nullptr;
};
/// The comparisons come first, by their numbers in CPython.
Other others[] = {
    {"lt", "less"},       {"le", "less_equal"}, {"eq", "equal"},
    {"ne", "not_equal"},  {"gt", "greater"},    {"ge", "greater_equal"},
    {"neg", "negative"},  {"pos", "positive"},  {"abs", "absolute"},
    {"invert", "invert"}, {"matmul", "matmul"}};
enum : uint8_t { Negative = Py_GE + 1, Positive, Absolute, Invert, Matmul };

PyObject *compare(PyObject *self, PyObject *other, int relation) {
  nb::object result = tryElementwise(
      others[relation].ufunc, std::array{self, other}, [&](const Operands &x) {
        return PyObject_RichCompare(x[0], x[1], relation);
      });
  return result ? result.release().ptr()
                : dispatchBinary(others[relation].name, self, other);
}

template <size_t N>
PyObject *unary(PyObject *self) {
  nb::object result = tryUfunc(others[N].ufunc, std::array{self});
  return result || PyErr_Occurred() ? result.release().ptr()
                                    : dispatchOperator(others[N].name, {self});
}

PyObject *matmul(PyObject *left, PyObject *right) {
  nb::object result = tryProduct(others[Matmul].ufunc, left, right);
  return result ? result.release().ptr()
                : dispatchBinary(others[Matmul].name, left, right);
}

} // namespace

nb::object tryUfunc(PyObject *ufunc, std::span<PyObject *const> operands) {
  if (!PyObject_TypeCheck(ufunc, &PyUFunc_Type))
    return {};
  auto *description = as<PyUFuncObject>(ufunc);
  if (description->core_enabled || std::ssize(operands) != description->nin)
    return {};
  return tryElementwise(ufunc, operands, [&](const Operands &x) {
    return PyObject_CallFunctionObjArgs(ufunc, x[0], x[1], nullptr);
  });
}

nb::object tryProduct(PyObject *function, PyObject *left, PyObject *right) {
  Operands x;
  if (!x.take(std::array{left, right}) || !PyArray_Check(x[0]) ||
      !PyArray_Check(x[1]))
    return {};
  auto *a = as<PyArrayObject>(x[0]), *b = as<PyArrayObject>(x[1]);
  double first = sizeOf(a), second = sizeOf(b);
  double depth = PyArray_NDIM(a) ? PyArray_DIM(a, PyArray_NDIM(a) - 1) : 0;
  bool areVectors = PyArray_NDIM(a) == 1 && PyArray_NDIM(b) == 1;
  if (!depth && !areVectors)
    return {};
  double most = areVectors ? 1 : first / depth * second / depth;
  if (std::max({first, second, most}) > quickVolume())
    return {};
  PyObject *ufunc = others[Matmul].ufunc;
  nb::object result =
      areVectors || function == ufunc ? tryMatmul(ufunc, a, b) : nb::object();
  if (result || PyErr_Occurred())
    return result;
  return adopt(
      nb::steal(PyObject_CallFunctionObjArgs(function, x[0], x[1], nullptr)));
}

std::span<const PyType_Slot> operatorSlots() {
  static std::vector slots{slot(Py_tp_richcompare, compare),
                           slot(Py_nb_negative, unary<Negative>),
                           slot(Py_nb_positive, unary<Positive>),
                           slot(Py_nb_absolute, unary<Absolute>),
                           slot(Py_nb_invert, unary<Invert>),
                           slot(Py_nb_matrix_multiply, matmul)};
  for (Other &other : others)
    other.ufunc = fromNumPy(other.ufuncName);
  []<size_t... N>(std::index_sequence<N...>) {
    (addBinary<N>(slots), ...);
  }(std::make_index_sequence<std::size(binaries)>());
  return slots;
}

} // namespace tilewright::eager
