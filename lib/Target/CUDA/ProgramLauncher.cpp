//===- ProgramLauncher.cpp - The host function that runs a program --------===//
//
// It is printed from the description that `runtime::Executable` follows.
//
//===----------------------------------------------------------------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "Launcher.h"
#include "tilewright/Runtime/Description.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::cuda {
namespace {

using llvm::formatv;
using namespace runtime;

class ProgramWriter {
public:
  ProgramWriter(tile::ProgramOp program, raw_ostream &stream)
      : described(program), stream(stream), names(described.slots.size()),
        spellings(described.formulas.size()) {}

  LogicalResult run();

private:
  void writeHeading();
  /// A result's memory is the caller's.
  void write(const Allocate &) {}
  void write(const Callback &) {}
  void write(const Requirement &step);
  void write(const Workspace &step);
  void write(const Grid &step);

  /// Declares a formula when it is first needed.
  std::string spell(Size size);
  std::string typeOf(Slot slot) const {
    return hostTypeName(described.slots[slot].value.getType());
  }
  void attempt(const std::string &call) {
    stream << formatv("  if (cudaError_t error = {0})\n    return error;\n",
                      call);
  }
  void refuseIf(const std::string &condition, StringRef error) {
    stream << formatv("  if ({0})\n    return {1};\n", condition, error);
  }

  Description described;
  raw_ostream &stream;
  /// By slot, and by formula.
  std::vector<std::string> names, spellings;
};

std::string ProgramWriter::spell(Size size) {
  const Formula &formula = described.formulas[size];
  if (formula.kind == Formula::Constant)
    return std::to_string(formula.a);
  if (formula.kind == Formula::Argument)
    return names[formula.a];
  if (spellings[size].empty()) {
    static constexpr std::array kForms = {
        "{0} + {1}", "{0} * {1}", "tw::floorDivide({0}, {1})",
        "{0} < {1} ? {0} : {1}", "{0} > {1} ? {0} : {1}"};
    std::string a = spell(formula.a), b = spell(formula.b);
    spellings[size] = formatv("size{0}", size);
    stream << "  const tw::i64 " << spellings[size] << " = "
           << formatv(kForms[formula.kind - Formula::Add], a, b) << ";\n";
  }
  return spellings[size];
}

void ProgramWriter::writeHeading() {
  SmallVector<std::string> parameters, addresses;
  auto declare = [&](Slot slot, const std::string &name) {
    if (names[slot].empty())
      names[slot] = name;
    parameters.push_back(typeOf(slot) + " " + name);
    if (isa<tile::PtrType>(described.slots[slot].value.getType()))
      addresses.push_back("tw::u64(" + name + ")");
  };
  for (Slot slot : llvm::seq(described.numArguments))
    declare(slot, nameFor(described.slots[slot].value, slot));
  for (auto [number, slot] : llvm::enumerate(described.results))
    declare(slot, formatv("result{0}", number));
  parameters.emplace_back("cudaStream_t stream");
  stream << formatv("\n#ifndef __CUDACC_RTC__\n"
                    "extern \"C\" cudaError_t {0}_launch({1}) {{\n",
                    identifier(described.program.getLabel().value_or("")),
                    llvm::join(parameters, ", "));
  if (!addresses.empty())
    refuseIf(formatv("({0}) % 16", llvm::join(addresses, " | ")),
             "cudaErrorMisalignedAddress");
  for (tile::ScalarOp scalar : described.program.getOps<tile::ScalarOp>())
    if (std::optional<APInt> bound = scalar.getBound(); scalar.getSize())
      refuseIf(formatv("tw::u64({0}) > {1}", names[scalar.getId()],
                       bound ? bound->getLimitedValue() : INT64_MAX),
               "cudaErrorInvalidValue");
}

void ProgramWriter::write(const Requirement &step) {
  std::string a = spell(step.a), b = spell(step.b);
  refuseIf(a + " != " + b, "cudaErrorInvalidValue");
}

void ProgramWriter::write(const Workspace &step) {
  std::string name = formatv("workspace{0}", step.slot);
  std::string bytes = spell(described.slots[step.slot].bytes);
  stream << formatv("  tw::Workspace {0}(stream);\n", name);
  attempt(formatv("{0}.allocate({1}, {2})", name, bytes, step.holdsCounters));
  for (auto [slot, offset] : step.temporaries)
    names[slot] = formatv("reinterpret_cast<{0}>({1}.first + {2})",
                          typeOf(slot), name, spell(offset));
}

void ProgramWriter::write(const Grid &step) {
  for (const Grid::Part &part : step.parts) {
    std::string blocks = spell(part.blocks), arguments;
    if (described.formulas[part.blocks].kind != Formula::Constant)
      refuseIf(blocks + " > INT32_MAX", "cudaErrorInvalidConfiguration");
    auto kernel = cast<func::FuncOp>(part.kernel);
    for (auto [slot, type] :
         llvm::zip(part.arguments, kernel.getArgumentTypes()))
      arguments += type == described.slots[slot].value.getType()
                       ? names[slot] + ", "
                       : formatv("reinterpret_cast<{0}>({1}), ",
                                 hostTypeName(type), names[slot])
                             .str();
    attempt(formatv("{0}_launch(int({1}), {2}stream)",
                    identifier(kernel.getName()), blocks, arguments));
  }
}

LogicalResult ProgramWriter::run() {
  tile::ProgramOp program = described.program;
  if (auto calls = program.getOps<tile::CallOp>(); !calls.empty())
    return (*calls.begin()).emitError("an opaque op has no CUDA form");
  auto has = [&](Slot slot, auto test) {
    return test(described.slots[slot].value.getType());
  };
  if (!llvm::all_of(
          described.results,
          [&](Slot slot) { return has(slot, llvm::IsaPred<tile::PtrType>); }) ||
      llvm::any_of(llvm::seq(described.numArguments), [&](Slot slot) {
        return has(slot, llvm::IsaPred<NoneType>);
      }))
    return program.emitError(
        "must take tensors and numbers, and return tensors");
  writeHeading();
  for (const Step &step : described.steps)
    std::visit([&](const auto &action) { write(action); }, step.action);
  // One that is also an argument, or another result, is copied.
  for (auto [number, slot] : llvm::enumerate(described.results))
    if (std::string own = formatv("result{0}", number); names[slot] != own)
      attempt(formatv("tw::copy({0}, {1}, {2}, stream)", own, names[slot],
                      spell(described.slots[slot].bytes)));
  stream << "  return cudaSuccess;\n}\n#endif\n";
  return success();
}

} // namespace

LogicalResult writeLauncher(tile::ProgramOp program, raw_ostream &stream) {
  return ProgramWriter(program, stream).run();
}

} // namespace tilewright::cuda
