//===- Handle.cpp - The base class of arrays ------------------------------===//

#include "Eager.h"

#include <structmember.h>

#include <cstddef>
#include <vector>

namespace tilewright::eager {

/// Setting an array's shape makes it a view of its former self, which its own
/// views then belong to.
Handle *Handle::root() {
  Handle *found = this;
  while (found->base)
    found = found->base;
  return found;
}

PyArrayObject *Handle::atHand() {
  return !base || (source && source == root()->host) ? host : nullptr;
}

Bytes::Bytes(PyArrayObject *array)
    : first(PyArray_BYTES(array)), end(first + PyArray_ITEMSIZE(array)) {
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    npy_intp reach =
        (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? first : end) += reach;
  }
}

nb::object arrayAt(char *address, std::span<const npy_intp> extents,
                   const npy_intp *strides, PyArrayObject *like,
                   nb::object owner) {
  PyArray_Descr *type = PyArray_DESCR(like);
  Py_INCREF(asObject(type));
  nb::object result = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, type, extents.size(), extents.data(), strides, address,
      PyArray_FLAGS(like) & NPY_ARRAY_WRITEABLE, nullptr));
  if (!result || !owner ||
      PyArray_SetBaseObject(as<PyArrayObject>(result), owner.release().ptr()))
    return {};
  return result;
}

nb::object own(nb::handle array) {
  nb::object result = nb::steal(PyType_GenericAlloc(hooks.array, 0));
  if (result)
    as<Handle>(result)->host = as<PyArrayObject>(array.inc_ref());
  return result;
}

nb::object viewOf(Handle *root, nb::handle array) {
  nb::object result = own(array);
  if (result) {
    as<Handle>(result)->base = as<Handle>(Py_NewRef(asObject(root)));
    as<Handle>(result)->source =
        as<PyArrayObject>(Py_NewRef(asObject(root->host)));
  }
  return result;
}

namespace {

template <auto Field>
PyObject *getField(PyObject *self, void *) {
  PyObject *object = asObject(as<Handle>(self)->*Field);
  return Py_NewRef(object ? object : Py_None);
}

template <typename T>
bool accepts(PyObject *object) {
  if constexpr (std::is_same_v<T, PyArrayObject>)
    return PyArray_CheckExact(object);
  if constexpr (std::is_same_v<T, Handle>)
    return PyObject_TypeCheck(object, hooks.handle);
  return true;
}

template <auto Field>
int setField(PyObject *self, PyObject *object, void *) {
  auto *&field = as<Handle>(self)->*Field;
  using T = std::remove_reference_t<decltype(*field)>;
  if (object == Py_None)
    object = nullptr;
  if (object && !accepts<T>(object)) {
    PyErr_SetString(PyExc_TypeError, "the field cannot hold that");
    return -1;
  }
  nb::object old = nb::steal(asObject(field));
  field = as<T>(Py_XNewRef(object));
  return 0;
}

template <auto Field>
PyGetSetDef field(const char *name) {
  return {name, getField<Field>, setField<Field>, nullptr, nullptr};
}

PyObject *getBase(PyObject *self, void *) {
  Handle *handle = as<Handle>(self);
  return Py_NewRef(handle->base ? asObject(handle->root()) : Py_None);
}

/// Most small arrays are never asked, so the tuple is made late.
PyObject *getShape(PyObject *self, void *) {
  Handle *handle = as<Handle>(self);
  if (!handle->shape && handle->host)
    handle->shape = PyArray_IntTupleFromIntp(PyArray_NDIM(handle->host),
                                             PyArray_DIMS(handle->host));
  return getField<&Handle::shape>(self, nullptr);
}

void deallocate(PyObject *self) {
  Handle *handle = as<Handle>(self);
  if (handle->weakReferences)
    PyObject_ClearWeakRefs(self);
  for (PyObject *object :
       {asObject(handle->host), asObject(handle->source),
        asObject(handle->base), handle->value, handle->steps, handle->shape})
    Py_XDECREF(object);
  PyTypeObject *type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

int getBuffer(PyObject *self, Py_buffer *buffer, int flags) {
  buffer->obj = nullptr;
  nb::object numbers =
      nb::steal(PyObject_CallMethod(self, "_numbers", nullptr));
  return numbers ? PyObject_GetBuffer(numbers.ptr(), buffer, flags) : -1;
}

/// NumPy's own scalars and arrays come this way when they are on the left.
PyObject *arrayUfunc(PyObject *self, PyObject *arguments, PyObject *keywords) {
  Py_ssize_t count = Py_SIZE(arguments) - 2;
  auto item = [&](int n) { return PyTuple_GetItem(arguments, n); };
  if ((count == 1 || count == 2) && !(keywords && PyDict_Size(keywords)) &&
      PyUnicode_Check(item(1)) &&
      PyUnicode_CompareWithASCIIString(item(1), "__call__") == 0) {
    std::array operands{item(2), item(count + 1)};
    nb::object result = tryUfunc(item(0), std::span(operands).first(count));
    if (result || PyErr_Occurred())
      return result.release().ptr();
  }
  nb::object method = nb::steal(PyObject_GetAttrString(self, "_apply_ufunc"));
  return method ? PyObject_Call(method.ptr(), arguments, keywords) : nullptr;
}

} // namespace

nb::object makeHandleType() {
  static PyGetSetDef fields[] = {
      field<&Handle::host>("_host"),
      field<&Handle::source>("_source"),
      field<&Handle::value>("_value"),
      field<&Handle::steps>("_steps"),
      {"_base", getBase, setField<&Handle::base>, nullptr, nullptr},
      {"_shape", getShape, setField<&Handle::shape>, nullptr, nullptr},
      {}};
  static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET,
                                   offsetof(Handle, weakReferences), READONLY,
                                   nullptr},
                                  {}};
  static PyMethodDef methods[] = {method("__array_ufunc__", arrayUfunc), {}};
  std::vector slots{
      slot(Py_tp_new, PyType_GenericNew), slot(Py_tp_dealloc, deallocate),
      slot(Py_bf_getbuffer, getBuffer),   slot(Py_tp_getset, fields),
      slot(Py_tp_members, members),       slot(Py_tp_methods, methods)};
  for (std::span<const PyType_Slot> more : {operatorSlots(), indexingSlots()})
    slots.insert(slots.end(), more.begin(), more.end());
  slots.push_back({});
  PyType_Spec spec{"tilewright.numpy._eager.Handle", sizeof(Handle), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return nb::steal(PyType_FromSpec(&spec));
}

} // namespace tilewright::eager
