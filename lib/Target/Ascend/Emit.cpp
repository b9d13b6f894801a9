//===- Emit.cpp - Writes C++ for the pto-isa library ----------------------===//

#include "tilewright/Target/Ascend/Emit.h"
#include "Lowering.h"

#include "mlir/Target/Cpp/CppEmitter.h"

namespace tilewright::ascend {
#define GEN_PASS_DEF_LOWERTOEMITC
#include "tilewright/Target/Ascend/Passes.h.inc"

namespace {

/// Names that can stay as they are have the first choice.
LogicalResult nameFunctions(ModuleOp module, FileState &file) {
  SmallVector<func::FuncOp> renamed;
  for (Operation &op : *module.getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function)
      return op.emitError("expected only functions in a module");
    StringRef name = function.getName();
    if (NameTable().function(name) == name)
      file.functionNames[name] = file.names.function(name);
    else
      renamed.push_back(function);
  }
  for (func::FuncOp function : renamed) {
    std::string name = file.names.function(function.getName());
    if (function.isPublic() || function.isExternal())
      emitWarning(function.getLoc())
          << "'" << function.getName()
          << "' cannot be a function's name in C++, so it is written as '"
          << name << "'";
    file.functionNames[function.getName()] = std::move(name);
  }
  return success();
}

/// The functions that are called before their definition.
DenseSet<StringRef> findCalledEarly(ModuleOp module) {
  DenseSet<StringRef> defined, early;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    defined.insert(function.getName());
    if (function->getNextNode())
      function.walk([&](func::CallOp call) {
        if (!defined.contains(call.getCallee()))
          early.insert(call.getCallee());
      });
  }
  return early;
}

OwningOpRef<ModuleOp> lowerModule(ModuleOp module) {
  Location loc = module.getLoc();
  FileState file;
  file.arch = getTarget(module).arch;
  if (getTarget(module).isGPU()) {
    emitError(loc, "expected a module for a3 or a5");
    return nullptr;
  }
  if (failed(nameFunctions(module, file)))
    return nullptr;

  OwningOpRef<ModuleOp> result = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(result->getBody());
  auto line = [&](StringRef text) {
    emitc::VerbatimOp::create(builder, loc, text);
  };
  DenseSet<StringRef> calledEarly = findCalledEarly(module);
  SmallVector<emitc::FuncOp> declared;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    emitc::FuncOp lowered = Lowering(function, file, builder).run();
    if (!lowered)
      return nullptr;
    if (calledEarly.contains(function.getName()))
      declared.push_back(lowered);
  }

  // PyPTO drops these three lines, and has its own.
  builder.setInsertionPointToStart(result->getBody());
  emitc::IncludeOp::create(builder, loc, "cstdint",
                           /*is_standard_include=*/true);
  emitc::IncludeOp::create(builder, loc, "pto/pto-inst.hpp");
  line("using namespace pto;");
  line("");
  for (size_t i = 0; i < file.helpers.size(); ++i)
    if (file.helpers[i])
      line(helperDefinition(static_cast<Helper>(i)) + "\n");
  for (emitc::FuncOp function : declared)
    if (function.isExternal()) {
      function->remove();
      builder.insert(function);
    } else {
      emitc::DeclareFuncOp::create(builder, loc, function.getName());
    }
  return result;
}

struct LowerToEmitCPass : impl::LowerToEmitCBase<LowerToEmitCPass> {
  void runOnOperation() override {
    OwningOpRef<ModuleOp> lowered = lowerModule(getOperation());
    if (!lowered)
      return signalPassFailure();
    getOperation().getBodyRegion().takeBody(lowered->getBodyRegion());
  }
};

} // namespace

LogicalResult emit(ModuleOp module, raw_ostream &stream) {
  module.getContext()->loadDialect<emitc::EmitCDialect>();
  OwningOpRef<ModuleOp> lowered = lowerModule(module);
  return lowered ? emitc::translateToCpp(*lowered, stream) : failure();
}

} // namespace tilewright::ascend
