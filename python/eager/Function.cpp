//===- Function.cpp - What stands for NumPy's functions and objects -------===//

#include "Trees.h"

#include <structmember.h>

#include <cmath>
#include <cstddef>

namespace tilewright::eager {
namespace {

/// `_functions.Route` describes them.
enum Route : uint8_t { NumPy, Bounded, Product, Shaped, Python };

struct Function {
  Proxy proxy;
  int route, readOnlyArguments;
  char isMethod;
  /// A pair that lives as long as the process.
  PyObject *fold;

  /// `keywords` may be null.
  bool mayWrite(PyObject *arguments, PyObject *keywords) const {
    return Py_SIZE(arguments) > readOnlyArguments || !readOnlyArguments ||
           (keywords && PyDict_GetItemString(keywords, "out"));
  }
};

PyObject *newProxy(PyTypeObject *type, PyObject *arguments, PyObject *) {
  PyObject *target;
  if (!PyArg_ParseTuple(arguments, "O", &target))
    return nullptr;
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self)
    as<Proxy>(self)->target = Py_NewRef(target);
  return self;
}

int traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as<Proxy>(self)->target);
  return 0;
}

void deallocate(PyObject *self) {
  PyObject_GC_UnTrack(self);
  Py_XDECREF(as<Proxy>(self)->target);
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

/// What the arrays among a call's arguments are like.
struct Survey {
  /// Stops at one that NumPy cannot have as it is.
  nb::object operator()(nb::handle argument) {
    PyObject *x = argument.ptr();
    if (Handle *handle = arrayIn(x)) {
      PyArrayObject *array = handle->atHand();
      if (!array || !PyArray_IS_C_CONTIGUOUS(handle->root()->host))
        return {};
      isExclusive &= handle->isExclusive();
      hasOurs = true;
      x = asObject(array);
    } else if (PyObject_TypeCheck(x, hooks.handle)) {
      return {};
    }
    if (PyArray_Check(x)) {
      auto *array = as<PyArrayObject>(x);
      shape.add(array);
      total += sizeOf(array);
      hasOtherType |= !isCompiled(array);
      hasShortFloats |=
          PyArray_TYPE(array) == NPY_HALF || PyArray_ISUSERDEF(array);
    }
    hasOnlyScalars &= x == Py_None || PyArray_IsAnyScalar(x) ||
                      PyType_Check(x) || PyArray_DescrCheck(x);
    return nb::borrow(argument);
  }

  Broadcast shape;
  double total = 0;
  bool isExclusive = true, hasOurs = false, hasOnlyScalars = true,
       hasShortFloats = false, hasOtherType = false;
};

/// Infinite unless the shape is made of Python's integers.
double volumeOf(PyObject *shape) {
  double volume = 1;
  mapLeaves(shape, [&](nb::handle extent) {
    int overflow = 1;
    if (PyLong_CheckExact(extent.ptr()))
      volume *= PyLong_AsLongAndOverflow(extent.ptr(), &overflow);
    volume = overflow ? INFINITY : volume;
    return nb::borrow(extent);
  });
  return volume;
}

/// For a call with an array, and at most its axes.
nb::object tryFold(PyObject *fold, PyObject *arguments, PyObject *keywords) {
  Py_ssize_t count = Py_SIZE(arguments);
  PyObject *axes = count == 2 ? PyTuple_GetItem(arguments, 1) : nullptr;
  if (keywords) {
    if (axes || PyDict_Size(keywords) > 1)
      return {};
    axes = PyDict_GetItemString(keywords, "axis");
    if (!axes)
      return {};
  }
  Handle *handle = count ? arrayIn(PyTuple_GetItem(arguments, 0)) : nullptr;
  npy_intp most = quickVolume();
  PyArrayObject *array = handle && count <= 2 ? handle->atHand() : nullptr;
  if (!array || sizeOf(array) > most)
    return {};
  return eager::tryFold(PyTuple_GetItem(fold, 0), PyTuple_GetItem(fold, 1),
                        array, axes);
}

nb::object tryCall(Function *function, PyObject *arguments,
                   PyObject *keywords) {
  PyObject *target = function->proxy.target;
  Py_ssize_t count = Py_SIZE(arguments);
  if (function->route == Python)
    return {};
  if (function->fold) {
    nb::object result = tryFold(function->fold, arguments, keywords);
    if (result || PyErr_Occurred())
      return result;
  }
  if (!keywords && (count == 1 || count == 2)) {
    std::array operands{PyTuple_GetItem(arguments, 0),
                        PyTuple_GetItem(arguments, count - 1)};
    nb::object result =
        function->route == Product && count == 2
            ? tryProduct(target, operands[0], operands[1])
            : tryUfunc(target, std::span(operands).first(count));
    if (result || PyErr_Occurred())
      return result;
  }
  Survey survey;
  npy_intp most = quickVolume();
  if (function->route == Product || most < 0 || !mapLeaves(arguments, survey) ||
      (keywords && !mapLeaves(keywords, survey)))
    return {};
  bool mayWrite = function->mayWrite(arguments, keywords);
  if (mayWrite && !survey.isExclusive)
    return {};
  if (function->route == NumPy)
    return forward(target, arguments, keywords);
  double volume = std::max(survey.total, survey.shape.volume());
  if (function->route == Shaped)
    volume = count ? volumeOf(PyTuple_GetItem(arguments, 0)) : 0;
  // We keep sums of 16-bit floats in a wider type than NumPy does.
  if (!(survey.hasOurs || survey.hasOnlyScalars) || survey.hasShortFloats ||
      (keywords && PyDict_GetItemString(keywords, "device")) ||
      (volume > most && !survey.hasOtherType))
    return {};
  return forward(target, arguments, keywords, mayWrite || survey.hasOtherType);
}

PyObject *call(PyObject *self, PyObject *arguments, PyObject *keywords) {
  if (keywords && !PyDict_Size(keywords))
    keywords = nullptr;
  nb::object result = tryCall(as<Function>(self), arguments, keywords);
  if (result || PyErr_Occurred())
    return result.release().ptr();
  nb::object named = keywords ? nb::borrow(keywords) : nb::steal(PyDict_New());
  return named ? PyObject_CallFunctionObjArgs(hooks.dispatch.ptr(), self,
                                              arguments, named.ptr(), nullptr)
               : nullptr;
}

PyObject *mayWrite(PyObject *self, PyObject *arguments, PyObject *keywords) {
  return PyBool_FromLong(as<Function>(self)->mayWrite(arguments, keywords));
}

/// The stable ABI has no `PyMethod_New`.
PyObject *methodType;

PyObject *bind(PyObject *self, PyObject *instance, PyObject *) {
  if (!instance || !as<Function>(self)->isMethod)
    return Py_NewRef(self);
  return PyObject_CallFunctionObjArgs(methodType, self, instance, nullptr);
}

constexpr unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;

} // namespace

nb::object makeProxyType() {
  static PyMemberDef members[] = {
      {"_target", T_OBJECT_EX, offsetof(Proxy, target), READONLY, nullptr}, {}};
  PyType_Slot slots[] = {slot(Py_tp_new, newProxy),
                         slot(Py_tp_traverse, traverse),
                         slot(Py_tp_dealloc, deallocate),
                         slot(Py_tp_members, members),
                         {}};
  PyType_Spec spec{"tilewright.numpy._eager.Proxy", sizeof(Proxy), 0,
                   flags | Py_TPFLAGS_HAVE_GC, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

nb::object makeFunctionType() {
  static PyMemberDef members[] = {
      {"_route", T_INT, offsetof(Function, route), 0, nullptr},
      {"_read_only_arguments", T_INT, offsetof(Function, readOnlyArguments), 0,
       nullptr},
      {"_fold", T_OBJECT, offsetof(Function, fold), 0, nullptr},
      {"_is_method", T_BOOL, offsetof(Function, isMethod), 0, nullptr},
      {}};
  static PyMethodDef methods[] = {method("_may_write", mayWrite), {}};
  methodType = nb::object(nb::module_::import_("types").attr("MethodType"))
                   .release()
                   .ptr();
  PyType_Slot slots[] = {slot(Py_tp_call, call),
                         slot(Py_tp_descr_get, bind),
                         slot(Py_tp_methods, methods),
                         slot(Py_tp_members, members),
                         {}};
  PyType_Spec spec{"tilewright.numpy._eager.Callable", sizeof(Function), 0,
                   flags, slots};
  return nb::steal(PyType_FromSpecWithBases(&spec, asObject(hooks.proxy)));
}

} // namespace tilewright::eager
