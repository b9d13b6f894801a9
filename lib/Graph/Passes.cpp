//===- Passes.cpp - What the passes over graphs share ---------------------===//

#include "Segment.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tilewright::graph {

void registerDialects(DialectRegistry &registry) {
  registry.insert<GraphDialect, linalg::LinalgDialect, tensor::TensorDialect>();
}

FailureOr<Machine> parseMachine(StringRef arch, Operation *user) {
  std::optional<hw::Arch> gpu = hw::parseArch(arch);
  if (arch != "cpu" && !(gpu && hw::getTarget(*gpu).isGPU()))
    return user->emitError("a graph is compiled for cpu, ")
           << hw::kGPUNames << ", not '" << arch << "'";
  return Machine{gpu};
}

LogicalResult
forEachGraph(ModuleOp module, StringRef arch, const Machines &machines,
             function_ref<LogicalResult(func::FuncOp, const Graph &)> visit) {
  FailureOr<Machine> machine = parseMachine(arch, module);
  if (failed(machine))
    return failure();
  for (func::FuncOp function :
       llvm::filter_to_vector(module.getOps<func::FuncOp>(), isGraph)) {
    if (failed(normalise(function)))
      return failure();
    FailureOr<Graph> graph = Graph::of(function, machines, *machine);
    if (failed(graph) || failed(visit(function, *graph)))
      return failure();
  }
  return success();
}

} // namespace tilewright::graph
