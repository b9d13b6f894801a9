//===- Loops.cpp - Calling NumPy's inner loops ----------------------------===//
//
// On a few hundred elements, most of a ufunc's time goes into choosing a loop
// and building an iterator. If all operands are floats of one type, there is
// nothing to choose. The loop is NumPy's own, and so are results and warnings.
// It takes only one row at a call, so the four operators, whose every bit and
// exception is fixed by IEEE 754, take many rows through the CPU's primitives.
//
//===----------------------------------------------------------------------===//

#include "Eager.h"
#include "tilewright/Target/CPU/Primitives.h"

#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>

namespace tilewright::eager {
namespace {

constexpr int mostAxes = 6, mostOperands = 3;
/// Beyond this there is nothing to gain, and NumPy lets other threads run.
constexpr npy_intp mostElements = 1 << 16;

bool holdsPlainFloats(PyArrayObject *array, int type) {
  return PyArray_TYPE(array) == type && PyArray_ISBEHAVED_RO(array) &&
         (PyTypeNum_ISFLOAT(type) || PyTypeNum_ISCOMPLEX(type));
}

/// Reports floating-point exceptions as `numpy.errstate` says.
template <typename F>
bool watchingErrors(const char *name, F &&run) {
  PyUFunc_clearfperr();
  run();
  int raised = PyUFunc_getfperr();
  return !PyErr_Occurred() &&
         (!raised || PyUFunc_GiveFloatingpointErrors(name, raised) == 0);
}

void *dataOf(PyUFuncObject *ufunc, int loop) {
  return ufunc->data ? ufunc->data[loop] : nullptr;
}

struct Operator {
  PyObject *ufunc;
  cpu::Function function;
};
std::array<Operator, 4> operators;

std::optional<cpu::Primitive> primitiveFor(PyUFuncObject *ufunc, int type) {
  for (auto [known, function] : operators)
    if (known == asObject(ufunc) && (type == NPY_FLOAT || type == NPY_DOUBLE))
      return cpu::findPrimitive(function, type == NPY_FLOAT ? cpu::Kind::F32
                                                            : cpu::Kind::F64);
  return std::nullopt;
}

/// Room for a result, which with no axes is a scalar.
class Output {
public:
  Output(PyArrayObject *like, std::span<const npy_intp> shape)
      : type(PyArray_DESCR(like)) {
    if (shape.empty())
      return;
    array = nb::steal(
        PyArray_SimpleNew(shape.size(), shape.data(), PyArray_TYPE(like)));
    address = array ? PyArray_BYTES(as<PyArrayObject>(array)) : nullptr;
  }
  Output(const Output &) = delete;

  nb::object finish() {
    return array ? own(array)
                 : nb::steal(PyArray_Scalar(address, type, nullptr));
  }

  /// Null if there is no memory.
  char *address = reinterpret_cast<char *>(&scalar);

private:
  PyArray_Descr *type;
  nb::object array;
  npy_clongdouble scalar;
};

/// A bit for each of the axes, or none if NumPy might refuse them.
unsigned maskOf(PyObject *axes, int rank) {
  unsigned mask = 0;
  bool isTuple = PyTuple_CheckExact(axes);
  for (Py_ssize_t n = 0; n < (isTuple ? Py_SIZE(axes) : 1); ++n) {
    PyObject *item = isTuple ? PyTuple_GetItem(axes, n) : axes;
    int overflow = 1;
    long axis =
        PyLong_CheckExact(item) ? PyLong_AsLongAndOverflow(item, &overflow) : 0;
    if (overflow || axis < -rank || axis >= rank)
      return 0;
    unsigned bit = 1U << (axis + rank) % rank;
    if (mask & bit)
      return 0;
    mask |= bit;
  }
  return mask;
}

/// Loops over a shape, and where each operand's elements lie in them.
class Nest {
public:
  explicit Nest(const Broadcast &shape) : rank(shape.rank) {
    std::reverse_copy(shape.reversed.begin(), shape.reversed.begin() + rank,
                      extents.begin());
  }

  /// Before loops are joined, it has their shape.
  nb::object makeResult(int type) const {
    nb::object described = nb::steal(asObject(PyArray_DescrFromType(type)));
    return makeArray(as<PyArray_Descr>(described),
                     std::span(extents).first(rank));
  }

  void add(char *address, const std::array<npy_intp, mostAxes> &steps = {}) {
    for (int axis = 0; axis < rank; ++axis)
      strides[axis][count] = steps[axis];
    starts[count++] = address;
  }

  /// Fails unless it broadcasts to the shape, and is laid out in its order.
  /// Otherwise NumPy's result would not be in C order.
  bool add(PyArrayObject *array) {
    int missing = rank - PyArray_NDIM(array);
    npy_intp outer = NPY_MAX_INTP;
    for (int axis = std::max(missing, 0); axis < rank; ++axis) {
      npy_intp extent = PyArray_DIM(array, axis - missing),
               stride = PyArray_STRIDE(array, axis - missing);
      if (extent == 1)
        continue;
      if (extent != extents[axis] || std::abs(stride) > outer)
        return false;
      strides[axis][count] = stride;
      outer = stride ? std::abs(stride) : outer;
    }
    starts[count++] = PyArray_BYTES(array);
    return missing >= 0;
  }

  /// Joins the loops that all operands step through together.
  void join() {
    int last = 0;
    for (int axis = 1; axis < rank; ++axis) {
      if (extents[axis] == 1)
        continue;
      bool follows = true;
      for (int n = 0; n < count; ++n)
        follows &= strides[last][n] == strides[axis][n] * extents[axis];
      if (follows || extents[last] == 1)
        extents[last] *= extents[axis];
      else
        extents[++last] = extents[axis];
      strides[last] = strides[axis];
    }
    rank = last + 1;
  }

  bool isOneRow() const { return rank == 1; }
  /// Many very short rows are quicker through NumPy's buffers.
  bool hasLongRows() const {
    constexpr npy_intp shortRow = 6, fewRows = 64;
    return extents[rank - 1] >= shortRow ||
           std::reduce(extents.begin(), extents.begin() + rank - 1, npy_intp{1},
                       std::multiplies()) <= fewRows;
  }

  /// The operands have this type. The last is the result.
  void run(PyUFuncObject *ufunc, int loop, int type) const {
    PyUFuncGenericFunction row = ufunc->functions[loop];
    void *data = dataOf(ufunc, loop);
    auto runRow = [&](Addresses at) {
      row(at.data(), &extents[rank - 1], strides[rank - 1].data(), data);
    };
    if (isOneRow())
      return runRow(starts);
    std::optional<cpu::Primitive> primitive = primitiveFor(ufunc, type);
    if (!primitive || !suitsPrimitives(primitive->widths[0]))
      return visit(0, rank - 1, starts, runRow);
    visit(0, rank - 2, starts, [&](const Addresses &at) {
      auto view = [&](int n) {
        return cpu::View{reinterpret_cast<std::byte *>(at[n]),
                         strides[rank - 2][n], strides[rank - 1][n]};
      };
      primitive->apply(view(2), {view(0), view(1)},
                       {extents[rank - 2], extents[rank - 1]});
    });
  }

private:
  using Addresses = std::array<char *, mostOperands>;

  /// Other rows would be padded, which may raise exceptions. A fold's rows are
  /// taken in order only if they are whole groups.
  bool suitsPrimitives(npy_intp width) const {
    npy_intp cols = extents[rank - 1];
    const auto &across = strides[rank - 1];
    return cols >= cpu::kGroup && across[2] == width &&
           (strides[rank - 2][2] || cols % cpu::kGroup == 0) &&
           std::ranges::all_of(across, [&](npy_intp step) {
             return step == 0 || step == width;
           });
  }

  /// Takes the loops from `axis` up to `end`.
  template <typename F>
  void visit(int axis, int end, const Addresses &first, F &&body) const {
    if (axis == end)
      return body(first);
    for (npy_intp step = 0; step < extents[axis]; ++step) {
      Addresses at;
      for (int n = 0; n < mostOperands; ++n)
        at[n] = first[n] + step * strides[axis][n];
      // Rows may be short, so the last loop makes no call of its own.
      if (axis + 1 == end)
        body(at);
      else
        visit(axis + 1, end, at, body);
    }
  }

  int rank, count = 0;
  std::array<npy_intp, mostAxes> extents;
  std::array<std::array<npy_intp, mostOperands>, mostAxes> strides{};
  Addresses starts{};
};

/// The position of the ufunc's loop whose inputs all have this type, or -1.
int findLoop(PyUFuncObject *ufunc, int type) {
  for (int n = 0; ufunc->nout == 1 && n < ufunc->ntypes; ++n) {
    const char *types = ufunc->types + static_cast<ptrdiff_t>(n) * ufunc->nargs;
    if (types[0] == type && types[ufunc->nin - 1] == type)
      return ufunc->functions && ufunc->functions[n] ? n : -1;
  }
  return -1;
}

} // namespace

void prepareLoops() {
  operators = {{{fromNumPy("add"), cpu::Function::Add},
                {fromNumPy("subtract"), cpu::Function::Sub},
                {fromNumPy("multiply"), cpu::Function::Mul},
                {fromNumPy("divide"), cpu::Function::Div}}};
}

nb::object tryLoop(PyObject *given, std::span<const nb::object> operands,
                   PyArrayObject *out) {
  auto *ufunc = as<PyUFuncObject>(given);
  PyArrayObject *lead = nullptr;
  Broadcast shape;
  for (nb::handle operand : operands)
    if (PyArray_CheckExact(operand.ptr()) &&
        (!out || operand.ptr() == asObject(out)))
      shape.add(lead = as<PyArrayObject>(operand));
  if (!ufunc || !lead || !shape.rank || shape.rank > mostAxes ||
      !shape.volume() || shape.volume() > mostElements)
    return {};
  int type = PyArray_TYPE(lead);
  int loop = holdsPlainFloats(lead, type) ? findLoop(ufunc, type) : -1;
  if (loop < 0)
    return {};
  int resultType =
      static_cast<unsigned char>(ufunc->types[(loop + 1) * ufunc->nargs - 1]);
  if (out && (resultType != type || !PyArray_ISWRITEABLE(out)))
    return {};

  Nest nest(shape);
  npy_clongdouble number;
  for (nb::handle operand : operands) {
    PyObject *x = operand.ptr();
    if (PyArray_CheckExact(x)) {
      auto *array = as<PyArrayObject>(x);
      if (!holdsPlainFloats(array, type) || !nest.add(array) ||
          (out && array != out && Bytes(array).overlaps(Bytes(out))))
        return {};
      continue;
    }
    bool keepsType = PyFloat_CheckExact(x) || PyLong_CheckExact(x) ||
                     Py_TYPE(x) == PyArray_DESCR(lead)->typeobj;
    if (!keepsType || PyArray_Pack(PyArray_DESCR(lead), &number, x) < 0)
      return {};
    nest.add(reinterpret_cast<char *>(&number));
  }
  nb::object result =
      out ? nb::borrow(asObject(out)) : nest.makeResult(resultType);
  if (!result || !nest.add(as<PyArrayObject>(result)))
    return {};
  nest.join();
  bool succeeded = nest.hasLongRows() && watchingErrors(ufunc->name, [&] {
                     nest.run(ufunc, loop, type);
                   });
  return succeeded ? result : nb::object();
}

nb::object tryMatmul(PyObject *given, PyArrayObject *left,
                     PyArrayObject *right) {
  auto *ufunc = as<PyUFuncObject>(given);
  int type = PyArray_TYPE(left), loop = findLoop(ufunc, type);
  for (PyArrayObject *array : {left, right})
    if (PyArray_NDIM(array) < 1 || PyArray_NDIM(array) > 2 ||
        !holdsPlainFloats(array, type) || loop < 0)
      return {};
  bool hasRows = PyArray_NDIM(left) == 2, hasCols = PyArray_NDIM(right) == 2;
  npy_intp rows = hasRows ? PyArray_DIM(left, 0) : 1,
           cols = hasCols ? PyArray_DIM(right, 1) : 1,
           depth = PyArray_DIM(left, hasRows), width = PyArray_ITEMSIZE(left);
  // For a vector that runs backwards, `dot` is quicker: it copies it.
  if (depth != PyArray_DIM(right, 0) || PyArray_STRIDE(left, hasRows) < 0 ||
      PyArray_STRIDE(right, 0) < 0)
    return {};
  std::array shape{rows, cols};
  Output output(left, {shape.data() + !hasRows, shape.data() + 1 + hasCols});
  if (!output.address)
    return {};
  // The first of each is for the loop over a stack of matrices.
  std::array<npy_intp, 4> extents{1, rows, depth, cols};
  std::array<npy_intp, 9> strides{0,
                                  0,
                                  0,
                                  hasRows ? PyArray_STRIDE(left, 0) : 0,
                                  PyArray_STRIDE(left, hasRows),
                                  PyArray_STRIDE(right, 0),
                                  hasCols ? PyArray_STRIDE(right, 1) : 0,
                                  hasRows ? cols * width : 0,
                                  hasCols ? width : 0};
  std::array at{PyArray_BYTES(left), PyArray_BYTES(right), output.address};
  bool succeeded = watchingErrors(ufunc->name, [&] {
    ufunc->functions[loop](at.data(), extents.data(), strides.data(),
                           dataOf(ufunc, loop));
  });
  return succeeded ? output.finish() : nb::object();
}

nb::object tryFold(PyObject *given, PyObject *identity, PyArrayObject *array,
                   PyObject *axes) {
  auto *ufunc = as<PyUFuncObject>(given);
  int type = PyArray_TYPE(array), rank = PyArray_NDIM(array);
  if (!rank || rank > mostAxes || !sizeOf(array) ||
      (type != NPY_FLOAT && type != NPY_DOUBLE) ||
      !holdsPlainFloats(array, type))
    return {};
  unsigned folded = axes && axes != Py_None ? maskOf(axes, rank) : ~0U;
  std::array<npy_intp, mostAxes> shape, strides{};
  npy_intp *first = shape.data() + rank, width = PyArray_ITEMSIZE(array),
           bytes = width;
  for (int axis = rank - 1; axis >= 0; --axis)
    if (!(folded >> axis & 1)) {
      strides[axis] = bytes;
      bytes *= *--first = PyArray_DIM(array, axis);
    }
  int loop = folded ? findLoop(ufunc, type) : -1;
  if (loop < 0)
    return {};
  Output output(array, {first, shape.data() + rank});
  if (!output.address ||
      PyArray_Pack(PyArray_DESCR(array), output.address, identity) < 0)
    return {};
  for (npy_intp at = width; at < bytes; at += width)
    std::memcpy(output.address + at, output.address, width);
  Broadcast whole;
  whole.add(array);
  Nest nest(whole);
  nest.add(output.address, strides);
  if (!nest.add(array))
    return {};
  nest.add(output.address, strides);
  nest.join();
  // Across rows, one long sum would be less exact than NumPy's pairwise ones.
  if (!nest.hasLongRows() || (bytes == width && !nest.isOneRow()))
    return {};
  return watchingErrors("reduce", [&] { nest.run(ufunc, loop, type); })
             ? output.finish()
             : nb::object();
}

} // namespace tilewright::eager
