//===- Lower.cpp - From a module as given to code -------------------------===//

#include "tilewright/Driver/Lower.h"
#include "OverlapVariants.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Driver/Program.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"
#include "tilewright/Target/Ascend/Emit.h"
#include "tilewright/Target/CUDA/Emit.h"
#include "tilewright/Transforms/OverlapTest.h"

namespace tilewright {
namespace {

using Run = function_ref<LogicalResult(PassManager &)>;

LogicalResult lowerForGPU(ModuleOp module, const hw::Target &target,
                          const CompileOptions &options, PlanReport *report,
                          Run run) {
  MLIRContext *context = module.getContext();
  // Raise leaves no views, and those say how far each pointer reaches.
  OwningOpRef<ModuleOp> original = module.clone();
  PassManager raise(context), prepare(context);
  buildRaisePipeline(raise, options.level);
  prepare.addPass(createFlattenModules());
  prepare.addPass(createInlineCalls());
  if (failed(run(raise)) || failed(prepare.run(*original)))
    return failure();

  OverlapVariants overlapping(*original, module);
  PassManager kernels(context), variants(context);
  buildGPUPipeline(kernels, options, target, report);
  buildGPUPipeline(variants, options, target, nullptr);
  if (failed(run(kernels)) || failed(variants.run(overlapping.variants())))
    return failure();
  overlapping.addTo(module);
  return success();
}

LogicalResult lowerKernels(ModuleOp module, const hw::Target &target,
                           const CompileOptions &options, PlanReport *report,
                           Run run) {
  if (target.isGPU())
    return lowerForGPU(module, target, options, report, run);
  PassManager passes(module.getContext());
  buildAscendPipeline(passes, options, report);
  return run(passes);
}

LogicalResult lowerGraphs(ModuleOp module, const hw::Target &target,
                          const CompileOptions &options, PlanReport *report,
                          Run configure) {
  if (!target.isGPU())
    return module.emitError("a graph of tensors is compiled for a GPU; give "
                            "--pto-arch one of ")
           << hw::kGPUNames;
  for (Operation &op : *module.getBody())
    if (auto function = dyn_cast<func::FuncOp>(op);
        !function || !graph::isGraph(function))
      return op.emitError("a module of graphs can hold nothing else");
  module->setDiscardableAttr(kTargetAttrName,
                             StringAttr::get(module.getContext(), target.name));
  ProgramOptions program;
  program.device = {target.arch, target.memory(hw::Space::Shared).capacity};
  program.plan = options.plan;
  return compilePrograms(module, program, {configure, report});
}

} // namespace

FailureOr<hw::Target> lower(ModuleOp module, const CompileOptions &options,
                            PlanReport *report, Run configure) {
  MLIRContext *context = module.getContext();
  std::optional<hw::Arch> arch = options.arch.empty()
                                     ? getTarget(module).arch
                                     : hw::parseArch(options.arch);
  if (!arch)
    return emitError(UnknownLoc::get(context), "unknown architecture '")
           << options.arch << "'; expected " << hw::kArchNames;
  FailureOr<hw::Target> target =
      withCapacities(hw::getTarget(*arch), options.plan.capacities, context);
  if (failed(target))
    return failure();

  auto run = [&](PassManager &passes) {
    return failure((configure && failed(configure(passes))) ||
                   failed(passes.run(module)));
  };
  bool hasGraphs = llvm::any_of(module.getOps<func::FuncOp>(), graph::isGraph);
  if (failed(hasGraphs
                 ? lowerGraphs(module, *target, options, report, configure)
                 : lowerKernels(module, *target, options, report, run)))
    return failure();
  return target;
}

FailureOr<std::string> emitCode(ModuleOp module, const hw::Target &target) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed((target.isGPU() ? cuda::emit : ascend::emit)(module, stream)))
    return failure();
  return text;
}

} // namespace tilewright
