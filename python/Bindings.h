//===- Bindings.h - What the parts of the extension share -----------------===//

#ifndef TILEWRIGHT_PYTHON_BINDINGS_H
#define TILEWRIGHT_PYTHON_BINDINGS_H

#include "tilewright/Driver/Compiler.h"
#include "tilewright/Runtime/Executable.h"

#include "llvm/Support/JSON.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <chrono>

namespace nb = nanobind;

namespace tilewright::python {

using WithoutGIL = nb::call_guard<nb::gil_scoped_release>;

using runtime::Error;

/// An integer, a real, or a buffer's address and size in bytes.
using Given = std::variant<int64_t, double, std::pair<uintptr_t, int64_t>>;

inline exec::Launch makeLaunch(int64_t blocks,
                               const std::vector<Given> &arguments) {
  exec::Launch launch{blocks, {}};
  for (const Given &given : arguments) {
    exec::Argument &argument = launch.arguments.emplace_back();
    if (const auto *integer = std::get_if<int64_t>(&given)) {
      argument.scalar.integer = *integer;
    } else if (const auto *real = std::get_if<double>(&given)) {
      argument.scalar.real = *real;
    } else {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): Python passes addresses so.
      argument.data = reinterpret_cast<std::byte *>(std::get<2>(given).first);
      argument.bytes = std::get<2>(given).second;
    }
  }
  return launch;
}

/// For a function of the tile dialect. It refuses arguments of the wrong kind,
/// but an integer will do for a real.
std::vector<exec::Argument> argumentsFor(func::FuncOp function,
                                         const std::vector<Given> &all);

/// A compiler whose failures become exceptions.
struct Reporter {
  std::string takeMessages() {
    std::string text = StringRef(std::exchange(messages, {})).trim().str();
    return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
  }
  void check(LogicalResult result) {
    if (failed(result))
      throw Error(takeMessages());
  }
  template <typename T>
  T checked(FailureOr<T> result) {
    check(result);
    return std::move(*result);
  }

  std::string messages;
  llvm::raw_string_ostream stream{messages};
  Compiler compiler{stream};
};

/// Lets Python's signal handlers run during work that does not hold the GIL.
class Signals {
public:
  /// Whether one has raised, as that of Ctrl-C does. It is cheap to ask often.
  bool operator()() {
    if (!hasRaised && Clock::now() >= due) {
      nb::gil_scoped_acquire gil;
      hasRaised = PyErr_CheckSignals() != 0;
      due = Clock::now() + kPeriod;
    }
    return hasRaised;
  }

  void rethrow() const {
    if (!hasRaised)
      return;
    nb::gil_scoped_acquire gil;
    throw nb::python_error();
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};

  Clock::time_point due = Clock::now() + kPeriod;
  bool hasRaised = false;
};

/// A module in a context of its own.
struct OwnModule : Reporter {
  OwningOpRef<ModuleOp> module;
};

/// A compiled program, ready to run.
struct Compiled : OwnModule {
  /// Guards the context.
  std::mutex mutex;
  std::unique_ptr<runtime::Executable> executable;
};

inline nb::bytes toBytes(StringRef text) {
  return nb::bytes(text.data(), text.size());
}
inline StringRef textOf(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

void bindBuilder(nb::module_ &module);
void bindCompile(nb::module_ &module);
void bindCPU(nb::module_ &module);
void bindRaces(nb::module_ &module);
void bindRunner(nb::module_ &module);
void bindSizes(nb::module_ &module);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_BINDINGS_H
