//===- Module.cpp - The module tilewright.numpy._eager --------------------===//

#define TILEWRIGHT_IMPORTS_NUMPY
#include "Trees.h"

#include <nanobind/stl/vector.h>

namespace tilewright::eager {

Hooks hooks;

npy_intp quickVolume() {
  static PyObject *name = PyUnicode_InternFromString("quick_volume");
  nb::object scope = nb::steal(PyObject_CallNoArgs(hooks.scope.ptr()));
  nb::object volume =
      scope ? nb::steal(PyObject_GetAttr(scope.ptr(), name)) : scope;
  if (volume)
    return PyNumber_AsSsize_t(volume.ptr(), nullptr);
  // Python will ask again, and raise the error for a bad setting.
  PyErr_Clear();
  return -1;
}

static nb::object checked(nb::object result) {
  if (!result)
    throw nb::python_error();
  return result;
}

static PyArrayObject *asArray(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr()))
    throw nb::type_error("expected an array of NumPy's");
  return as<PyArrayObject>(object);
}

static void define(nb::module_ &module) {
  if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0)
    throw nb::python_error();
  prepareLoops();
  auto addType = [&](const char *name, nb::object type) {
    module.attr(name) = checked(type);
    return as<PyTypeObject>(type.release());
  };
  hooks.handle = addType("Handle", makeHandleType());
  hooks.proxy = addType("Proxy", makeProxyType());
  addType("Callable", makeFunctionType());

  module.def("install", [](nb::type_object array, nb::handle scope,
                           nb::handle dispatch, nb::handle operators,
                           nb::handle expose, nb::handle pin) {
    hooks = {
        hooks.handle,     hooks.proxy,        as<PyTypeObject>(array.release()),
        scope.inc_ref(),  dispatch.inc_ref(), operators.inc_ref(),
        expose.inc_ref(), pin.inc_ref()};
  });
  module.def("forward", [](nb::handle function, const nb::tuple &arguments,
                           const nb::dict &keywords) {
    return checked(forward(function, arguments, keywords));
  });
  module.def(
      "map_arrays",
      [](nb::handle function, nb::handle tree) {
        return checked(mapLeaves(tree, [&](nb::handle leaf) {
          return PyObject_TypeCheck(leaf.ptr(), hooks.handle)
                     ? function(leaf)
                     : nb::borrow(leaf);
        }));
      },
      nb::arg(), nb::arg().none());
  module.def("own", [](nb::handle array) {
    return checked(ownInAnyOrder(asArray(array)));
  });
  module.def("empty", [](nb::handle dtype, const std::vector<npy_intp> &shape) {
    if (!PyArray_DescrCheck(dtype.ptr()))
      throw nb::type_error("expected a dtype");
    return checked(makeArray(as<PyArray_Descr>(dtype), shape));
  });
  module.def("address", [](nb::handle array) {
    return reinterpret_cast<uintptr_t>(PyArray_DATA(asArray(array)));
  });
}

} // namespace tilewright::eager

NB_MODULE(_eager, module) { tilewright::eager::define(module); }
