//===- Compiler.cpp - One source file, and its diagnostics ----------------===//

#include "tilewright/Driver/Compiler.h"
#include "tilewright/Driver/GenericForm.h"
#include "tilewright/Driver/Limits.h"
#include "tilewright/Driver/Tilewright.h"
#include "tilewright/Driver/Verify.h"
#include "tilewright/System/Files.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

namespace tilewright {
namespace {

DialectRegistry allDialects() {
  DialectRegistry registry;
  registerDialects(registry);
  registerGenericForm(registry);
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

OwningOpRef<ModuleOp> parseWithNames(const llvm::SourceMgr &sources,
                                     const ParserConfig &config,
                                     Location start) {
  // Diagnostics quote the text as it was given.
  const llvm::MemoryBuffer *file =
      sources.getMemoryBuffer(sources.getMainFileID());
  std::optional<std::string> renamed = setGenericOpsAside(file->getBuffer());
  llvm::SourceMgr read;
  read.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                              renamed ? StringRef(*renamed) : file->getBuffer(),
                              file->getBufferIdentifier()),
                          SMLoc());
  Block block;
  AsmParserState state;
  if (failed(parseAsmSourceFile(read, &block, config, &state)))
    return nullptr;
  keepNames(state);
  return mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, config.getContext(), start);
}

} // namespace

Compiler::Compiler(raw_ostream &diagnostics)
    : diagnostics(diagnostics),
      context(allDialects(), MLIRContext::Threading::DISABLED),
      handler(sources, &context, diagnostics) {
  context.printOpOnDiagnostic(false);
  // MLIR would put `<unknown>:0:` before these.
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    if (!isa<UnknownLoc>(diagnostic.getLocation()) ||
        diagnostic.getSeverity() != DiagnosticSeverity::Error ||
        !diagnostic.getNotes().empty())
      return failure();
    this->diagnostics << "error: " << diagnostic << '\n';
    return success();
  });
}

InFlightDiagnostic Compiler::error() {
  return emitError(UnknownLoc::get(&context));
}

OwningOpRef<ModuleOp> Compiler::parse(StringRef path) {
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readText(path);
  if (file)
    return parse(std::move(*file));
  error() << toString(file.takeError());
  return nullptr;
}

OwningOpRef<ModuleOp>
Compiler::parse(std::unique_ptr<llvm::MemoryBuffer> file) {
  StringRef name = file->getBufferIdentifier();
  if (file->getBuffer().starts_with("PTOBC")) {
    error() << "'" << name << "' is upstream's PTOBC bytecode, which is not "
            << "supported; decode it with ptobc first";
    return nullptr;
  }
  bool isBinary = isBytecode(*file);
  Location start = FileLineColLoc::get(&context, name, 1, 1);
  sources.AddNewSourceBuffer(std::move(file), SMLoc());
  if (failed(checkText(sources, diagnostics)))
    return nullptr;

  ParserConfig config(&context, /*verifyAfterParse=*/false);
  OwningOpRef<ModuleOp> module =
      isBinary ? parseSourceFile<ModuleOp>(sources, config)
               : parseWithNames(sources, config, start);
  if (!module || failed(convertGenericOps(*module)) ||
      failed(verifyInput(*module)))
    return nullptr;
  return module;
}

OwningOpRef<ModuleOp> Compiler::parseTileText(StringRef text) {
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, "<tile>"), SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}

LogicalResult Compiler::writeFile(StringRef path, StringRef text) {
  if (llvm::Error fault = tilewright::writeFile(path, text))
    return error() << toString(std::move(fault));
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
