//===- Runner.cpp - What pto-run does -------------------------------------===//

#include "tilewright/Driver/Runner.h"
#include "tilewright/Dialect/Tile/ProgramOps.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Executor/MadeUp.h"
#include "tilewright/Executor/Npy.h"
#include "tilewright/Races/Races.h"
#include "tilewright/Support/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <deque>

namespace tilewright {
namespace {

using namespace exec;

/// The elements of a made-up buffer that no view bounds, and of the largest.
constexpr int64_t kUnboundedElements = 1 << 22, kMaxElements = int64_t(1) << 31;
constexpr int64_t kZeroedElements = 1024;
/// Made-up lengths could keep a loop going for hours.
constexpr int64_t kMaxMadeUpOps = 20'000'000;

/// A pointer into the buffer of an earlier parameter.
struct Alias {
  size_t owner;
  int64_t offsetBytes;
};

struct Parameter {
  std::string name;
  /// Of a scalar, or of a pointer's elements.
  Type type;
  bool isPointer, isOutput;
  exec::Role role;
  std::optional<Number> scalar = {};
  std::optional<NpyArray> array = {};
  std::optional<Alias> alias = {};

  bool isMadeUp() const { return !scalar && !array && !alias; }
};

/// The kernel to run, whichever machine it is for.
struct Subject {
  Operation *function;
  std::string name;
  std::vector<Parameter> parameters;
  std::function<std::vector<Footprint>(const Launch &)> measure;
  std::function<LogicalResult(const Launch &)> run;
};

Parameter describe(Value value, size_t position, bool isOutput,
                   exec::Role role) {
  Type type = value.getType();
  if (auto pointer = dyn_cast<pto::PtrType>(type))
    type = pointer.getElementType();
  else if (auto pointer = dyn_cast<tile::PtrType>(type))
    type = pointer.getElementType();
  StringRef name = sourceName(value);
  return {name.empty() ? "arg" + std::to_string(position) : name.str(), type,
          type != value.getType(), isOutput, role};
}

/// All but the way to run it.
Subject describe(const pto::Kernel &kernel) {
  Subject subject = {kernel.cores[0].function,
                     kernel.name,
                     {},
                     [kernel](const Launch &launch) {
                       return measureFootprints(kernel, launch);
                     },
                     nullptr};
  for (auto [i, value, usage, role] :
       llvm::enumerate(kernel.parameters, findUsage(kernel), findRoles(kernel)))
    subject.parameters.push_back(describe(value, i, usage.writes, role));
  return subject;
}

/// A kernel that was lowered for a GPU has no views, which would say how large
/// its buffers must be.
Subject describe(func::FuncOp lowered) {
  Subject subject = {
      lowered,
      lowered.getName().str(),
      {},
      [](const Launch &launch) {
        return std::vector(launch.arguments.size(),
                           Footprint{.unbounded = true, .views = {}});
      },
      [lowered](const Launch &launch) { return races::run(lowered, launch); }};
  for (auto [i, value, isWritten] : llvm::enumerate(
           lowered.getArguments(), races::findWrittenParameters(lowered)))
    subject.parameters.push_back(
        describe(value, i, isWritten, exec::Role::Other));
  return subject;
}

/// Lowers `module`, unless it is a GPU's kernels already. `original` may be
/// left with a copy of it, which the result needs.
FailureOr<Subject> prepare(ModuleOp module, OwningOpRef<ModuleOp> &original,
                           const RunnerOptions &options, Compiler &compiler) {
  auto lowered = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp each) { return tile::Config::of(each).threads > 0; });
  if (!options.kernel.empty()) {
    llvm::erase_if(lowered, [&](func::FuncOp each) {
      return each.getName() != options.kernel;
    });
    if (lowered.empty())
      return compiler.error() << "there is no kernel '" << options.kernel
                              << "' that is lowered for a GPU";
  }
  if (lowered.size() > 1)
    return compiler.error() << "there are " << lowered.size()
                            << " kernels; name one with --kernel";
  if (!lowered.empty())
    return describe(lowered[0]);

  original = module.clone();
  CompileOptions lenient = options.compile;
  lenient.verifyTarget = false;
  lenient.level = lenient.level == 3 ? 3 : kAnyLevel;
  FailureOr<hw::Target> target = lower(module, lenient);
  if (failed(target))
    return failure();
  if (!module.getOps<tile::ProgramOp>().empty())
    return compiler.error() << "to run a kernel of a graph, give the output of "
                               "ptoas --emit-pto-ir, and --kernel";
  FailureOr<pto::Kernel> kernel =
      pto::findKernel(target->isGPU() ? *original : module);
  if (failed(kernel))
    return failure();
  Subject subject = describe(*kernel);
  if (!target->isGPU()) {
    subject.run = [=](const Launch &launch) {
      return execute(*kernel, launch, *target);
    };
    return subject;
  }
  auto function = module.lookupSymbol<func::FuncOp>(kernel->name);
  // The variant for pointers that overlap ends a module before the kernel.
  if (auto holder = dyn_cast_or_null<ModuleOp>(function->getPrevNode());
      holder && llvm::any_of(options.arguments, [](StringRef argument) {
        return argument.starts_with("alias:");
      }))
    function = cast<func::FuncOp>(holder.getBody()->back());
  subject.run = describe(function).run;
  return subject;
}

/// Reads the `POSITION` or `POSITION+ELEMENTS` that follows `alias:`.
LogicalResult readAlias(Parameter &parameter, StringRef text,
                        ArrayRef<Parameter> earlier, Compiler &compiler) {
  auto [first, second] = text.split('+');
  size_t position = 0;
  uint32_t elements = 0;
  if (first.getAsInteger(10, position) || position >= earlier.size() ||
      !earlier[position].isPointer ||
      (text.contains('+') && second.getAsInteger(10, elements)))
    return compiler.error()
           << "argument '" << parameter.name
           << "' must be alias:POSITION or alias:POSITION+ELEMENTS, with the "
              "position of an earlier pointer, but is 'alias:"
           << text << "'";
  parameter.alias = earlier[position].alias.value_or(Alias{position, 0});
  parameter.alias->offsetBytes +=
      elements * pto::elementBytes(earlier[position].type);
  return success();
}

/// Reads the argument of the last of `parameters`.
LogicalResult readArgument(MutableArrayRef<Parameter> parameters,
                           StringRef text, Compiler &compiler) {
  Parameter &parameter = parameters.back();
  if (parameter.isPointer && text.consume_front("alias:"))
    return readAlias(parameter, text, parameters.drop_back(), compiler);
  if (parameter.isPointer) {
    auto file = llvm::MemoryBuffer::getFile(text);
    llvm::Expected<NpyArray> array =
        file ? parseNpy((*file)->getBuffer(), parameter.type)
             : llvm::errorCodeToError(file.getError());
    if (!array)
      return compiler.error()
             << "argument '" << parameter.name << "': cannot use '" << text
             << "': " << toString(array.takeError());
    parameter.array = std::move(*array);
    return success();
  }
  Element element(parameter.type);
  Number &number = parameter.scalar.emplace();
  if (element.isInteger() ? text.getAsInteger(10, number.integer) ||
                                element.fit(number).integer != number.integer
                          : text.getAsDouble(number.real))
    return compiler.error()
           << "argument '" << parameter.name << "' must be a number of type "
           << parameter.type << ", but is '" << text << "'";
  return success();
}

/// The size of a made-up buffer.
int64_t bytesNeeded(const Parameter &parameter, const Footprint &footprint) {
  // A view says how large the caller's tensor is, so that is the bound.
  int64_t elements = footprint.viewed ? footprint.viewed : footprint.reach;
  if (footprint.unbounded)
    elements = std::max(elements, kUnboundedElements);
  if (parameter.role == exec::Role::Zeroed)
    elements = std::max(elements, kZeroedElements);
  return std::min(elements, kMaxElements) * pto::elementBytes(parameter.type);
}

/// One run of the kernel, on its own copy of the arguments.
class Trial {
public:
  Trial(const Subject &subject, const Recipe &recipe,
        const RunnerOptions &options)
      : recipe(recipe), subject(subject), parameters(subject.parameters),
        buffers(parameters.size()) {
    launch.blocks = options.blocks;
    launch.singleRank = true;
    launch.maxOps = llvm::any_of(parameters, std::mem_fn(&Parameter::isMadeUp))
                        ? kMaxMadeUpOps
                        : 0;
    for (const Parameter &parameter : parameters)
      launch.arguments.push_back(
          {parameter.scalar.value_or(
               Number{recipe.scalar(parameter.role), recipe.highReal / 2}),
           nullptr,
           0,
           {}});
    std::vector<Footprint> footprints = subject.measure(launch);
    // A made-up buffer must be large enough for each pointer into it.
    std::vector<int64_t> bytes(parameters.size());
    for (auto [i, parameter] : llvm::enumerate(parameters)) {
      auto [owner, offset] = parameter.alias.value_or(Alias{i, 0});
      if (parameter.isPointer)
        bytes[owner] = std::max(bytes[owner],
                                offset + bytesNeeded(parameter, footprints[i]));
    }
    for (auto [i, parameter] : llvm::enumerate(parameters))
      if (parameter.alias)
        bindAlias(i, *parameter.alias);
      else if (parameter.isPointer)
        bind(i, bytes[i], options.seed * parameters.size() + i);
  }

  /// Returns how good the outputs are as a test, or nothing after a fault.
  std::optional<int> run(bool checkSync = false) {
    launch.checkSync = checkSync;
    if (failed(subject.run(launch)))
      return std::nullopt;
    int score = 0;
    for (size_t i = 0; i < buffers.size(); ++i) {
      buffers[i].written = ByteSet::fromIntervals(std::move(buffers[i].writes));
      score += !buffers[i].written.empty() + isVaried(i);
    }
    return score;
  }

  /// Whether what was written holds two different finite numbers, or is one.
  bool isVaried(size_t i) const {
    Element element(parameters[i].type);
    std::optional<std::pair<int64_t, double>> first;
    for (Interval range : buffers[i].written.intervals())
      for (int64_t at = range.begin; at < range.end; at += element.bytes()) {
        Number number = element.load(launch.arguments[i].data + at);
        std::pair value(number.integer, number.real);
        if (!std::isfinite(number.real))
          continue;
        if (first.value_or(value) != value)
          return true;
        first = value;
      }
    return first && buffers[i].written.hull().size() == element.bytes();
  }

  /// Of the places written, and of what they hold at the end.
  std::string digest(size_t i) const {
    llvm::MD5 hash;
    for (Interval range : buffers[i].written.intervals()) {
      hash.update(llvm::formatv("{0}:{1};", range.begin, range.end).str());
      hash.update(bytesOf(i).slice(range.begin, range.end));
    }
    return hash.final().digest().substr(0, 16).str();
  }

  std::string asNpy(size_t i) {
    const Parameter &parameter = parameters[i];
    if (!parameter.isPointer) {
      Element element(parameter.type);
      std::string bytes(element.bytes(), '\0');
      element.store(reinterpret_cast<std::byte *>(bytes.data()),
                    launch.arguments[i].scalar);
      return makeNpyHeader(parameter.type, 1) + bytes;
    }
    if (parameter.array)
      return parameter.array->header + bytesOf(i).str();
    launch.arguments[i].observer({0, launch.arguments[i].bytes}, false);
    return makeNpyHeader(parameter.type,
                         launch.arguments[i].bytes /
                             pto::elementBytes(parameter.type)) +
           bytesOf(i).str();
  }

  const Recipe &recipe;

private:
  struct Buffer {
    std::string given;
    std::optional<MadeUpBuffer> madeUp;
    SmallVector<Interval> writes;
    ByteSet written;
  };

  StringRef bytesOf(size_t i) const {
    return {reinterpret_cast<const char *>(launch.arguments[i].data),
            static_cast<size_t>(launch.arguments[i].bytes)};
  }

  void bind(size_t i, int64_t bytes, uint64_t seed) {
    Buffer &buffer = buffers[i];
    Argument &argument = launch.arguments[i];
    if (const std::optional<NpyArray> &array = parameters[i].array) {
      buffer.given = array->data;
      argument.data = reinterpret_cast<std::byte *>(buffer.given.data());
      argument.bytes = std::ssize(buffer.given);
    } else {
      Recipe own = recipe;
      if (parameters[i].role == exec::Role::Zeroed)
        own.lowIndex = own.highIndex = 0;
      Type type = parameters[i].type;
      MadeUpBuffer &made = buffer.madeUp.emplace(
          type, llvm::divideCeilSigned(bytes, pto::elementBytes(type)), own,
          seed);
      argument.data = made.data();
      argument.bytes = made.data() ? made.size() : 0;
    }
    argument.observer = [&buffer](Interval range, bool writes) {
      if (buffer.madeUp)
        buffer.madeUp->prepare(range);
      if (writes)
        buffer.writes.push_back(range);
    };
  }

  void bindAlias(size_t i, Alias alias) {
    const Argument &owner = launch.arguments[alias.owner];
    int64_t offset = std::min(alias.offsetBytes, owner.bytes);
    Argument &argument = launch.arguments[i];
    argument.data = owner.data + offset;
    argument.bytes = owner.bytes - offset;
    argument.bytes -= argument.bytes % pto::elementBytes(parameters[i].type);
    argument.observer = [&owner, offset, &buffer = buffers[i]](Interval range,
                                                               bool writes) {
      owner.observer({range.begin + offset, range.end + offset}, false);
      if (writes)
        buffer.writes.push_back(range);
    };
  }

  const Subject &subject;
  ArrayRef<Parameter> parameters;
  std::vector<Buffer> buffers;
  Launch launch;
};

/// Tries recipes until every output is written with varied values, and returns
/// the best run. If all fault, reports the first one's fault.
std::unique_ptr<Trial> runBest(const Subject &subject,
                               const RunnerOptions &options) {
  ArrayRef<Parameter> parameters = subject.parameters;
  auto make = [&](const Recipe &recipe) {
    return std::make_unique<Trial>(subject, recipe, options);
  };
  std::unique_ptr<Trial> best;
  if (llvm::any_of(parameters, std::mem_fn(&Parameter::isMadeUp))) {
    ScopedDiagnosticHandler silence(subject.function->getContext(),
                                    [](Diagnostic &) { return success(); });
    int64_t perfect =
        2 * llvm::count_if(parameters, std::mem_fn(&Parameter::isOutput));
    std::optional<int> bestScore;
    for (const Recipe &recipe : recipes()) {
      std::unique_ptr<Trial> trial = make(recipe);
      if (std::optional<int> score = trial->run(); score > bestScore) {
        bestScore = score;
        best = std::move(trial);
      }
      if (bestScore == perfect)
        break;
    }
  }
  if (best && !options.checkSync)
    return best;
  best = make(best ? best->recipe : recipes().front());
  return best->run(options.checkSync) ? std::move(best) : nullptr;
}

} // namespace

LogicalResult runKernel(const RunnerOptions &options) {
  Compiler compiler(llvm::errs());
  OwningOpRef<ModuleOp> module = compiler.parse(options.input);
  if (!module)
    return failure();
  OwningOpRef<ModuleOp> original;
  FailureOr<Subject> subject = prepare(*module, original, options, compiler);
  if (failed(subject))
    return failure();
  MutableArrayRef<Parameter> parameters = subject->parameters;
  if (options.arguments.size() > parameters.size())
    return compiler.error()
           << "'" << subject->name << "' takes " << parameters.size()
           << " arguments, but " << options.arguments.size() << " were given";
  for (auto [i, text] : llvm::enumerate(options.arguments))
    if (text != "_" &&
        failed(readArgument(parameters.take_front(i + 1), text, compiler)))
      return failure();
  std::unique_ptr<Trial> trial = runBest(*subject, options);
  if (!trial)
    return failure();

  std::string text;
  if (const Recipe &recipe = trial->recipe; options.verbose)
    text = llvm::formatv("made up: extents {0}, lengths {1}, other scalars "
                         "{2}, integers {3} to {4}, reals {5} to {6}\n",
                         recipe.scalar(exec::Role::Extent), recipe.length,
                         recipe.other, recipe.lowIndex, recipe.highIndex,
                         recipe.lowReal, recipe.highReal);
  for (const std::string &folder : {options.saveTo, options.saveInputsTo})
    if (!folder.empty())
      if (std::error_code code = llvm::sys::fs::create_directories(folder))
        return compiler.error()
               << "cannot write '" << folder << "': " << code.message();
  if (!options.saveInputsTo.empty()) {
    Trial fresh(*subject, trial->recipe, options);
    for (size_t i = 0; i < parameters.size(); ++i)
      if (failed(compiler.writeFile(options.saveInputsTo + "/" +
                                        std::to_string(i) + ".npy",
                                    fresh.asNpy(i))))
        return failure();
  }
  for (auto [i, parameter] : llvm::enumerate(parameters)) {
    if (!parameter.isOutput)
      continue;
    text += parameter.name + ": " + trial->digest(i);
    text += !options.verbose     ? "\n"
            : trial->isVaried(i) ? " varied\n"
                                 : " uniform\n";
    std::string file = parameter.name;
    std::ranges::replace(file, '/', '_');
    if (!options.saveTo.empty() &&
        failed(compiler.writeFile(options.saveTo + "/" + file + ".npy",
                                  trial->asNpy(i))))
      return failure();
  }
  return compiler.writeFile("-", text);
}

} // namespace tilewright
