//===- Program.cpp - From graphs or launches to a runnable program --------===//

#include "tilewright/Driver/Program.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Target/CUDA/Emit.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace tilewright {
namespace {

using namespace tile;

LogicalResult run(ModuleOp module, const ProgramHooks &hooks,
                  function_ref<void(OpPassManager &)> build) {
  PassManager passes(module.getContext());
  build(passes);
  return failure((hooks.configure && failed(hooks.configure(passes))) ||
                 failed(passes.run(module)));
}

/// One try at compiling a copy of the input. It goes on past the kernels that
/// fail, so that one more try is usually enough.
class Attempt {
public:
  /// A launch or a grid, and the first line of its error.
  using Failure = std::pair<Operation *, std::string>;

  Attempt(ModuleOp module, const ProgramOptions &options,
          const ProgramHooks &hooks)
      : module(module), options(options), hooks(hooks), symbols(module) {}

  void run() {
    ScopedDiagnosticHandler hold(module.getContext(), [&](Diagnostic &each) {
      if (each.getSeverity() != DiagnosticSeverity::Error)
        return failure();
      errors.push_back(std::move(each));
      return success();
    });
    lowerKernels();
    if (failures.empty() && hooks.assemble)
      assemble();
  }

  std::vector<Failure> failures;
  std::vector<Diagnostic> errors;

private:
  bool isLowered(LaunchOp launch) const {
    const Device &device = options.deviceFor(launch.getPlace());
    return device.arch && !device.keepsValues;
  }
  func::FuncOp kernelOf(LaunchOp launch) const {
    return symbols.lookup<func::FuncOp>(launch.getKernelAttr().getAttr());
  }
  std::string lastError() const {
    return StringRef(errors.back().str()).split('\n').first.str();
  }
  LogicalResult lower(func::FuncOp kernel, const Device &device);
  void lowerKernels();
  FailureOr<CodeOp> writeCode(ArrayRef<LaunchOp> launches,
                              ArrayRef<func::FuncOp> kernels);
  void assemble();

  ModuleOp module;
  const ProgramOptions &options;
  const ProgramHooks &hooks;
  SymbolTable symbols;
  /// Each code with its source, in the same order.
  SmallVector<CodeOp> codes;
  std::vector<Assembly> assemblies;
};

/// In a module of its own, since each device has its own target.
LogicalResult Attempt::lower(func::FuncOp kernel, const Device &device) {
  Guarantees guarantees = Guarantees::of(kernel);
  guarantees.pdl &= hw::featuresOf(*device.arch).hasPDL;
  guarantees.attachTo(kernel);
  OwningOpRef<ModuleOp> alone = ModuleOp::create(kernel.getLoc());
  Operation *next = kernel->getNextNode();
  kernel->moveBefore(alone->getBody(), alone->getBody()->end());
  LogicalResult result = tilewright::run(*alone, hooks, [&](auto &passes) {
    buildKernelPipeline(passes, device, options.plan, hooks.report);
  });
  kernel->moveBefore(module.getBody(),
                     next ? next->getIterator() : module.getBody()->end());
  return result;
}

void Attempt::lowerKernels() {
  // Empty for those that succeeded.
  DenseMap<Operation *, std::string> outcomes;
  for (LaunchOp launch : launchesOf(module)) {
    if (!isLowered(launch))
      continue;
    auto [entry, isNew] = outcomes.try_emplace(kernelOf(launch));
    if (isNew &&
        failed(lower(kernelOf(launch), options.deviceFor(launch.getPlace()))))
      entry->second = lastError();
    if (!entry->second.empty())
      failures.emplace_back(launch, entry->second);
  }
}

FailureOr<CodeOp> Attempt::writeCode(ArrayRef<LaunchOp> launches,
                                     ArrayRef<func::FuncOp> kernels) {
  constexpr size_t kLongestName = 64;
  LaunchOp first = launches[0];
  std::string name = llvm::join(llvm::map_to_vector(launches, labelOf), "_");
  Assembly assembly = {first.getPlace(), {}};
  llvm::raw_string_ostream stream(assembly.source);
  FailureOr<cuda::KernelInfo> info =
      cuda::emitGrid(kernels, name.substr(0, kLongestName), stream);
  if (failed(info))
    return failure();
  int64_t choices = 1;
  for (func::FuncOp kernel : kernels)
    choices = std::max(choices, Config::of(kernel).choices);
  OpBuilder builder(module.getContext());
  auto code =
      CodeOp::create(builder, first.getLoc(), "code", info->symbol, "",
                     info->threads, info->sharedBytes, ArrayRef<int64_t>(),
                     Guarantees::of(kernels[0]).pdl, choices);
  code.setTensorMaps(info->maps);
  auto persistent = llvm::map_to_vector(kernels, [](func::FuncOp kernel) {
    return Config::of(kernel).persistent;
  });
  if (*llvm::max_element(persistent) > 0)
    code.setPersistent(persistent);
  symbols.insert(code, module.getBody()->begin());
  codes.push_back(code);
  assemblies.push_back(std::move(assembly));
  return code;
}

void Attempt::assemble() {
  std::map<SmallVector<func::FuncOp>, CodeOp> written;
  SmallVector<std::pair<Operation *, CodeOp>> grids;
  for (ProgramOp program : module.getOps<ProgramOp>())
    for (Operation *grid : gridsOf(program)) {
      SmallVector<LaunchOp> launches = launchesOf(grid);
      if (!isLowered(launches[0]))
        continue;
      SmallVector<func::FuncOp> kernels = llvm::map_to_vector(
          launches, [&](LaunchOp launch) { return kernelOf(launch); });
      CodeOp &code = written[kernels];
      if (!code)
        code = writeCode(launches, kernels).value_or(CodeOp());
      if (code)
        grids.emplace_back(grid, code);
      else
        failures.emplace_back(grid, lastError());
    }
  if (!failures.empty())
    return;
  hooks.assemble(assemblies);
  for (auto [code, assembly] : llvm::zip(codes, assemblies)) {
    code.setBinary(assembly.binary);
    if (assembly.error.empty())
      continue;
    code.emitError(assembly.error);
    for (auto [grid, own] : grids)
      if (own == code)
        failures.emplace_back(grid, lastError());
  }
  DenseSet<Operation *> replaced;
  for (auto [grid, code] : grids)
    for (LaunchOp launch : launchesOf(grid)) {
      replaced.insert(kernelOf(launch));
      int64_t span = Config::of(kernelOf(launch)).span();
      launch.setBlocks(launch.getBlocks() * span);
      if (std::optional<AffineMap> count = launch.getCount())
        launch.setCount(AffineMap::get(count->getNumDims(),
                                       count->getNumSymbols(),
                                       count->getResult(0) * span));
      launch.setKernel(code.getSymName());
    }
  for (Operation *kernel : replaced)
    symbols.erase(kernel);
}

/// Marks in `input` what a failed grid was made of. Returns false if that was
/// not fused, so that another try would fail as well.
bool keepApart(ModuleOp input, const Attempt::Failure &failure) {
  auto program = failure.first->getParentOfType<ProgramOp>();
  SmallVector<int64_t> origins;
  for (LaunchOp launch : launchesOf(failure.first))
    llvm::append_range(origins, *launch.getOrigins());
  if (!program.getOrdered()) {
    SmallVector<LaunchOp> given = launchesOf(input);
    for (int64_t origin : origins)
      given[origin].setApart(true);
    return origins.size() > 1;
  }
  auto reason = StringAttr::get(input.getContext(),
                                "their fused kernel failed: " + failure.second);
  llvm::SmallDenseSet<int64_t> marked;
  bool wasFused = false;
  for (Operation &op :
       input.lookupSymbol<func::FuncOp>(*program.getLabel()).front())
    if (int64_t segment = integerAttr(&op, graph::kSegmentAttrName, -1);
        llvm::is_contained(origins, segment)) {
      op.setDiscardableAttr(graph::kApartAttrName, reason);
      wasFused |= !marked.insert(segment).second;
    }
  return wasFused;
}

} // namespace

FailureOr<std::string> raiseForProgram(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  buildRaisePipeline(passes, kAnyLevel);
  if (failed(passes.run(*copy)))
    return failure();
  func::FuncOp kernel = *copy->getOps<func::FuncOp>().begin();
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.print(stream, OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text;
}

LogicalResult compilePrograms(ModuleOp module, const ProgramOptions &options,
                              const ProgramHooks &hooks) {
  bool hasGraphs = module.getOps<ProgramOp>().empty();
  while (true) {
    if (hasGraphs && failed(run(module, hooks, [&](auto &passes) {
          buildSegmentPipeline(passes, options);
        })))
      return failure();
    OwningOpRef<ModuleOp> copy = module.clone();
    if (failed(run(*copy, hooks, [&](auto &passes) {
          if (hasGraphs)
            buildSchedulePipeline(passes, options);
          buildProgramPipeline(passes, options);
        })))
      return failure();
    Attempt attempt(*copy, options, hooks);
    attempt.run();
    if (attempt.failures.empty()) {
      module.getBodyRegion().takeBody(copy->getBodyRegion());
      return success();
    }
    if (!llvm::all_of(attempt.failures, [&](const Attempt::Failure &each) {
          return keepApart(module, each);
        })) {
      for (Diagnostic &error : attempt.errors)
        module.getContext()->getDiagEngine().emit(std::move(error));
      return failure();
    }
    if (hooks.report)
      hooks.report->functions.clear();
  }
}

} // namespace tilewright
