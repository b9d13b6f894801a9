//===- Compiler.cpp - One source file, on its way through -----------------===//

#include "tilewright/Driver/Compiler.h"
#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace tilewright {
namespace {

DialectRegistry allDialects() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

/// `loc`, under the name that stands at `token`. Numbers are not names.
Location withName(Location loc, SMRange token) {
  StringRef name(token.Start.getPointer(),
                 token.End.getPointer() - token.Start.getPointer());
  if (!name.consume_front("%") || name.empty() || llvm::isDigit(name[0]))
    return loc;
  return NameLoc::get(StringAttr::get(loc.getContext(), name), loc);
}

void keepNames(const AsmParserState &state) {
  for (const AsmParserState::OperationDefinition &definition :
       state.getOpDefs())
    if (definition.op->getNumResults() == 1 && !definition.resultGroups.empty())
      definition.op->setLoc(withName(
          definition.op->getLoc(), definition.resultGroups[0].definition.loc));
  for (const AsmParserState::BlockDefinition &definition : state.getBlockDefs())
    for (auto [argument, token] :
         llvm::zip(definition.block->getArguments(), definition.arguments))
      argument.setLoc(withName(argument.getLoc(), token.loc));
}

} // namespace

Compiler::Compiler(raw_ostream &diagnostics)
    : context(allDialects(), MLIRContext::Threading::DISABLED),
      handler(sources, &context, diagnostics) {
  context.printOpOnDiagnostic(false);
}

InFlightDiagnostic Compiler::error() {
  return emitError(UnknownLoc::get(&context));
}

OwningOpRef<ModuleOp> Compiler::parse(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    error() << "cannot read '" << path << "': " << file.getError().message();
    return nullptr;
  }
  StringRef text = (*file)->getBuffer();
  if (text.starts_with("PTOBC")) {
    error() << "'" << path << "' is upstream's PTOBC bytecode, which is not "
            << "supported; decode it with ptobc first";
    return nullptr;
  }
  if (text.consume_front("\xEF\xBB\xBF"))
    file = llvm::MemoryBuffer::getMemBufferCopy(text,
                                                (*file)->getBufferIdentifier());
  bool isBinary = isBytecode(**file);
  Location start =
      FileLineColLoc::get(&context, (*file)->getBufferIdentifier(), 1, 1);
  sources.AddNewSourceBuffer(std::move(*file), SMLoc());

  ParserConfig config(&context);
  if (isBinary)
    return parseSourceFile<ModuleOp>(sources, config);
  Block block;
  AsmParserState state;
  if (failed(parseAsmSourceFile(sources, &block, config, &state)))
    return nullptr;
  keepNames(state);
  return mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, &context, start);
}

OwningOpRef<ModuleOp> Compiler::parseTileText(StringRef text) {
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, "<tile>"), SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}

FailureOr<Compiled>
Compiler::compile(OwningOpRef<ModuleOp> module, const CompileOptions &options,
                  PlanReport *report,
                  function_ref<LogicalResult(PassManager &)> configure) {
  std::optional<hw::Arch> arch = options.arch.empty()
                                     ? getTarget(*module).arch
                                     : hw::parseArch(options.arch);
  if (!arch)
    return error() << "unknown architecture '" << options.arch
                   << "'; expected a2, a3, a5, sm_80 or sm_90";
  FailureOr<hw::Target> target =
      withCapacities(hw::getTarget(*arch), options.plan.capacities, &context);
  if (failed(target))
    return failure();

  if (llvm::any_of(module->getOps<func::FuncOp>(), graph::isGraph))
    return compileGraphs(std::move(module), *target, options, report,
                         configure);
  PassManager passes(&context);
  if (target->isGPU())
    buildGPUPipeline(passes, options, *target, report);
  else
    buildAscendPipeline(passes, options, report);
  if ((configure && failed(configure(passes))) || failed(passes.run(*module)))
    return failure();
  return Compiled{std::move(module), *target};
}

FailureOr<Compiled>
Compiler::compileGraphs(OwningOpRef<ModuleOp> module, const hw::Target &target,
                        const CompileOptions &options, PlanReport *report,
                        function_ref<LogicalResult(PassManager &)> configure) {
  if (!target.isGPU())
    return module->emitError("a graph of tensors is compiled for a GPU; give "
                             "--pto-arch=sm_90 or sm_80");
  auto run = [&](PassManager &passes) {
    return failure((configure && failed(configure(passes))) ||
                   failed(passes.run(*module)));
  };
  for (Operation &op : *module->getBody())
    if (auto function = dyn_cast<func::FuncOp>(op);
        !function || !graph::isGraph(function))
      return op.emitError("a module of graphs can hold nothing else");
  PassManager schedule(&context), lower(&context);
  buildGraphPipeline(schedule, {std::string(target.name), true}, {});
  if (failed(run(schedule)))
    return failure();
  // The host's functions are no kernels, and come after those that they call.
  Block hosts;
  for (func::FuncOp function :
       llvm::filter_to_vector(module->getOps<func::FuncOp>(), graph::isGraph))
    function->moveBefore(&hosts, hosts.end());
  buildKernelPipeline(
      lower, target.arch,
      {hw::kMultiprocessors, target.memory(hw::Space::Shared).capacity},
      options.plan, report);
  if (failed(run(lower)))
    return failure();
  Block::OpListType &ops = module->getBody()->getOperations();
  ops.splice(ops.end(), hosts.getOperations());
  return Compiled{std::move(module), target};
}

LogicalResult Compiler::writeFile(StringRef path, StringRef text) {
  namespace fs = llvm::sys::fs;
  auto writeTo = [&](llvm::raw_fd_ostream &stream) {
    stream << text;
    stream.flush();
    std::error_code code = stream.error();
    stream.clear_error();
    return code;
  };
  std::error_code code;
  SmallString<128> resolved;
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    llvm::raw_fd_ostream stream(path, code);
    code = code ? code : writeTo(stream);
  } else if (auto temporary = fs::TempFile::create(path + ".%%%%%%.tmp")) {
    llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
    code = writeTo(stream);
    // Writing through a link must not replace the link.
    StringRef target = fs::real_path(path, resolved) ? path : resolved.str();
    std::error_code closing =
        errorToErrorCode(code ? temporary->discard() : temporary->keep(target));
    code = code ? code : closing;
  } else {
    code = errorToErrorCode(temporary.takeError());
  }
  if (code)
    return error() << "cannot write '" << path << "': " << code.message();
  return success();
}

std::string printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream,
               OpPrintingFlags().printNameLocAsPrefix().assumeVerified());
  return text + '\n';
}

} // namespace tilewright
