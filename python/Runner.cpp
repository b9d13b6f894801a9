//===- Runner.cpp - Running executables on Python's tensors ---------------===//

#include "Bindings.h"
#include "tilewright/Runtime/Replay.h"

#include "llvm/Support/Errno.h"

#include <bit>
#include <unistd.h>

namespace tilewright::python {
namespace {

using namespace runtime;

/// A launch on fewer bytes than this is over before other threads would wake.
constexpr int64_t kBytesForThreads = 1 << 17;

nb::object callWith(nb::handle function, ArrayRef<PyObject *> arguments) {
  PyObject *result = PyObject_Vectorcall(function.ptr(), arguments.data(),
                                         arguments.size(), nullptr);
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

nb::object tupleOf(ArrayRef<Size> sizes, const Frame &frame) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(sizes)));
  for (auto [position, size] : llvm::enumerate(sizes))
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(position),
                    PyLong_FromLongLong(frame.sizes[size]));
  return tuple;
}

/// An executable, with what its host does at each step. `_core.pyi` describes
/// the fields.
class Runner {
public:
  Runner(Compiled &compiled, std::vector<nb::object> actions,
         nb::object address, nb::object stream, nb::object threads);

  nb::list run(nb::list arguments) const;
  std::vector<Slot> overlapped(const nb::list &arguments,
                               const std::vector<Slot> &written) const;
  int64_t largest(const nb::list &arguments, std::vector<Slot> slots) const;

  /// Sets the cells of the arguments, and works out the sizes.
  void bind(const nb::list &arguments, Frame &frame) const;
  std::byte *addressOf(nb::handle tensor) const {
    nb::object number = address.is_none() ? nb::borrow(tensor)
                                          : callWith(address, tensor.ptr());
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python passes addresses so.
    return reinterpret_cast<std::byte *>(nb::cast<uintptr_t>(number));
  }
  nb::object allocate(size_t step, Slot slot, const Frame &frame) const;

  const Executable &executable;
  const Description &described;
  std::vector<nb::object> actions;
  nb::object address, stream, threads;

private:
  /// The arguments that the executable reads, of each kind.
  SmallVector<Slot> pointers, integers, reals;
};

/// The Python objects of one run.
class PythonHost : public Host {
public:
  PythonHost(const Runner &runner, const nb::list &arguments)
      : objects(runner.described.slots.size()), runner(runner) {
    for (Slot slot : llvm::seq(runner.described.numArguments))
      objects[slot] = arguments[slot];
  }

  std::optional<std::byte *> allocate(size_t step, Slot slot,
                                      const Frame &frame) override {
    if (runner.actions[step].is_none())
      return std::nullopt;
    const auto *made =
        std::get_if<Allocate>(&runner.described.steps[step].action);
    if (const SlotInfo &info = runner.described.slots[slot]; made && made->over)
      objects[slot] =
          runner.actions[step](objects[*made->over], tupleOf(info.sizes, frame),
                               tupleOf(info.strides, frame));
    else if (!objects[slot])
      objects[slot] = runner.allocate(step, slot, frame);
    return runner.addressOf(objects[slot]);
  }
  void call(size_t step, Frame &frame) override;
  void release(Slot slot) override {
    if (!kept.contains(slot))
      objects[slot].reset();
  }
  Handle stream(int gpu) override {
    return ownStream ? *ownStream : nb::cast<Handle>(runner.stream(gpu));
  }
  void
  runOnCPU(size_t step, int64_t bytes,
           function_ref<void(int64_t, function_ref<bool()>)> work) override;

  nb::list valuesOf(ArrayRef<Slot> slots) const {
    nb::list all;
    for (Slot slot : slots)
      all.append(objects[slot]);
    return all;
  }

  SmallVector<nb::object, 16> objects;
  DenseSet<Slot> kept;
  /// The positions of calls that are not made.
  ArrayRef<size_t> skipped;
  std::optional<Handle> ownStream;

private:
  const Runner &runner;
};

void PythonHost::call(size_t step, Frame &frame) {
  if (llvm::is_contained(skipped, step))
    return;
  const auto &callback =
      std::get<Callback>(runner.described.steps[step].action);
  auto action = nb::borrow<nb::tuple>(runner.actions[step]);
  nb::object given = callWith(
      action[0], llvm::map_to_vector<8>(callback.operands, [&](Slot slot) {
        return objects[slot].ptr();
      }));
  bool isSequence = nb::cast<bool>(action[1]);
  if (isSequence && nb::len(given) != callback.results.size())
    throw Error(llvm::formatv("'{0}' gave {1} results, but {2} were expected",
                              callback.name, nb::len(given),
                              callback.results.size()));
  for (auto [position, slot] : llvm::enumerate(callback.results)) {
    const SlotInfo &info = runner.described.slots[slot];
    nb::object &result = objects[slot] = isSequence ? given[position] : given;
    if (nb::object finish = action[position + 2]; !finish.is_none())
      result = finish(result, tupleOf(info.sizes, frame),
                      tupleOf(info.strides, frame));
    if (info.isLaunched)
      frame.cells[slot].data = runner.addressOf(result);
  }
}

void PythonHost::runOnCPU(
    size_t step, int64_t bytes,
    function_ref<void(int64_t, function_ref<bool()>)> work) {
  const nb::object &fixed = runner.actions[step];
  int64_t threads = !fixed.is_none() ? nb::cast<int64_t>(fixed)
                    : bytes < kBytesForThreads
                        ? 1
                        : nb::cast<int64_t>(runner.threads());
  nb::gil_scoped_release release;
  Signals signals;
  work(threads, signals);
  signals.rethrow();
}

Runner::Runner(Compiled &compiled, std::vector<nb::object> actions,
               nb::object address, nb::object stream, nb::object threads)
    : executable(*compiled.executable), described(executable.description()),
      actions(std::move(actions)), address(std::move(address)),
      stream(std::move(stream)), threads(std::move(threads)) {
  if (this->actions.size() != described.steps.size())
    throw Error("a runner needs an action for each step");
  for (Slot slot : llvm::seq(described.numArguments)) {
    const SlotInfo &info = described.slots[slot];
    auto scalar = info.value.getDefiningOp<tile::ScalarOp>();
    if (info.isLaunched || (scalar && scalar.getSize()))
      (!scalar                            ? pointers
       : isa<FloatType>(scalar.getType()) ? reals
                                          : integers)
          .push_back(slot);
  }
}

void Runner::bind(const nb::list &arguments, Frame &frame) const {
  if (arguments.size() != described.numArguments)
    throw Error(llvm::formatv("expected {0} arguments, but got {1}",
                              described.numArguments, arguments.size()));
  frame.cells.resize(described.slots.size());
  for (Slot slot : integers)
    frame.cells[slot].scalar.integer = nb::cast<int64_t>(arguments[slot]);
  for (Slot slot : reals)
    frame.cells[slot].scalar.real = nb::cast<double>(arguments[slot]);
  executable.evaluate(frame);
  for (Slot slot : pointers)
    frame.cells[slot].data =
        addressOf(arguments[slot]) - frame.sizes[described.slots[slot].skipped];
}

nb::object Runner::allocate(size_t step, Slot slot, const Frame &frame) const {
  const SlotInfo &info = described.slots[slot];
  if (std::holds_alternative<Workspace>(described.steps[step].action))
    return actions[step](tupleOf(info.bytes, frame), nb::make_tuple(1));
  return actions[step](tupleOf(info.sizes, frame),
                       tupleOf(info.strides, frame));
}

nb::list Runner::run(nb::list arguments) const {
  Frame frame;
  bind(arguments, frame);
  PythonHost host(*this, arguments);
  arguments.clear();
  executable.run(frame, host);
  return host.valuesOf(described.results);
}

std::vector<Slot> Runner::overlapped(const nb::list &arguments,
                                     const std::vector<Slot> &written) const {
  Frame frame;
  bind(arguments, frame);
  struct Extent {
    uintptr_t begin, end;
    Slot slot;
    bool isWritten;
  };
  SmallVector<Extent, 0> all;
  for (Slot slot : llvm::seq(described.numArguments)) {
    const SlotInfo &info = described.slots[slot];
    int64_t skipped = frame.sizes[info.skipped],
            bytes = frame.sizes[info.bytes] - skipped;
    if (bytes <= 0)
      continue;
    auto begin = reinterpret_cast<uintptr_t>(
        info.isLaunched ? frame.cells[slot].data + skipped
                        : addressOf(arguments[slot]));
    all.push_back({begin, begin + bytes, slot,
                   std::ranges::binary_search(written, slot)});
  }
  std::ranges::sort(all, {}, &Extent::begin);
  llvm::SmallSetVector<Slot, 4> found;
  for (auto [position, a] : llvm::enumerate(all))
    for (const Extent &b : ArrayRef(all).drop_front(position + 1)) {
      if (b.begin >= a.end)
        break;
      if (a.isWritten != b.isWritten)
        found.insert(a.isWritten ? b.slot : a.slot);
    }
  return {found.begin(), found.end()};
}

int64_t Runner::largest(const nb::list &arguments,
                        std::vector<Slot> slots) const {
  Frame frame;
  bind(arguments, frame);
  for (const Step &step : described.steps)
    if (const auto *workspace = std::get_if<Workspace>(&step.action))
      slots.push_back(workspace->slot);
  int64_t most = 0;
  for (Slot slot : slots)
    most = std::max(most, frame.sizes[described.slots.at(slot).bytes]);
  return most;
}

/// A run that its caller captures in a CUDA graph. `_core.pyi` describes it.
class CapturedRun {
public:
  CapturedRun(const Runner &runner, std::vector<size_t> renewed,
              std::vector<size_t> deferred, std::vector<size_t> redone)
      : runner(runner), renewed(std::move(renewed)),
        deferred(std::move(deferred)), redone(std::move(redone)) {}

  /// Takes the arguments, and makes new tensors for the steps that are renewed.
  nb::list bind(const nb::list &arguments) {
    runner.bind(arguments, frame);
    nb::list tensors;
    for (size_t step : renewed) {
      nb::object tensor = runner.allocate(step, slotOf(step), frame);
      frame.cells[slotOf(step)].data = runner.addressOf(tensor);
      tensors.append(tensor);
    }
    return tensors;
  }

  /// Runs, and returns the values of the `kept` slots.
  nb::list record(const nb::list &arguments, const nb::list &tensors,
                  const std::vector<Slot> &kept) {
    runner.bind(arguments, frame);
    PythonHost host(runner, arguments);
    host.kept.insert_range(kept);
    host.skipped = deferred;
    for (auto [position, step] : llvm::enumerate(renewed))
      host.objects[slotOf(step)] = tensors[position];
    runner.executable.run(frame, host, &recording);
    return host.valuesOf(kept);
  }

  void update(Handle graph) { recording.rebind(frame, graph); }

  void expect(const std::vector<Slot> &slots) {
    expected =
        llvm::map_to_vector(renewed, [&](size_t s) { return slotOf(s); });
    llvm::append_range(expected, slots);
  }

  nb::list finish(nb::list arguments, const nb::list &values) const {
    PythonHost host(runner, arguments);
    arguments.clear();
    auto fill = [&] {
      for (auto [position, slot] : llvm::enumerate(expected))
        host.objects[slot] = values[position];
    };
    fill();
    // These calls must not change the addresses that the graph is bound to.
    Frame own = redone.empty() ? Frame() : frame;
    for (size_t step : redone)
      if (const auto *view =
              std::get_if<Allocate>(&runner.described.steps[step].action))
        host.allocate(step, view->slot, own);
      else
        host.call(step, own);
    // A view that was given is returned, even if a call took it again.
    fill();
    return host.valuesOf(runner.described.results);
  }

private:
  Slot slotOf(size_t step) const {
    return std::get<Allocate>(runner.described.steps.at(step).action).slot;
  }

  const Runner &runner;
  std::vector<size_t> renewed, deferred, redone;
  SmallVector<Slot> expected;
  Frame frame;
  Recording recording;
};

/// The driver calls this on a thread of its own, where neither CUDA nor Python
/// may be used. So it only writes `token` to the pipe whose descriptor is that
/// token's low half.
void announceRelease(void *token) {
  auto bits = reinterpret_cast<uint64_t>(token);
  llvm::sys::RetryAfterSignal(-1, write, static_cast<int>(bits), &bits,
                              sizeof(bits));
}

void makeReplay(Replay *self, const Runner &runner, const nb::list &arguments,
                int gpu, uintptr_t token) {
  Frame frame;
  runner.bind(arguments, frame);
  runner.executable.load();
  auto record = [&](Handle stream) {
    PythonHost host(runner, arguments);
    host.ownStream = stream;
    Recording recording;
    runner.executable.run(frame, host, &recording);
  };
  new (self) Replay(gpu, record, announceRelease, std::bit_cast<void *>(token));
}

} // namespace

void bindRunner(nb::module_ &module) {
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<Compiled &, std::vector<nb::object>, nb::object, nb::object,
                    nb::object>(),
           nb::arg("executable"), nb::arg("actions"), nb::arg("address").none(),
           nb::arg("stream"), nb::arg("threads"), nb::keep_alive<1, 2>())
      .def("run", &Runner::run)
      .def("overlapped", &Runner::overlapped)
      .def("largest", &Runner::largest);
  nb::class_<CapturedRun>(module, "CapturedRun")
      .def(nb::init<const Runner &, std::vector<size_t>, std::vector<size_t>,
                    std::vector<size_t>>(),
           nb::keep_alive<1, 2>())
      .def("bind", &CapturedRun::bind)
      .def("record", &CapturedRun::record)
      .def("update", &CapturedRun::update)
      .def("expect", &CapturedRun::expect)
      .def("finish", &CapturedRun::finish);
  nb::class_<Replay>(module, "Replay")
      .def("__init__", makeReplay)
      .def("launch", &Replay::launch);
}

} // namespace tilewright::python
