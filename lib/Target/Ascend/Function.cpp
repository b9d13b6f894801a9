//===- Function.cpp - Signatures, and what surrounds a body ---------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Support/Names.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// PyPTO turns `AICORE void` into `static __aicore__ void`, and finds kernels
/// by it, so a private function has `inline` between the two.
SmallVector<StringRef, 3> specifiersOf(func::FuncOp function) {
  for (StringRef entry :
       {"pto.entry", "pto.kernel", "hacc.entry", "pto.aicore"})
    if (function->getDiscardableAttr(entry))
      return {"extern \"C\"", "__global__", "AICORE"};
  auto visibility = dyn_cast_or_null<StringAttr>(
      function->getDiscardableAttr("pto.visibility"));
  if (function.isExternal() || (visibility && visibility == "external"))
    return {"extern \"C\"", "AICORE"};
  if (function.isPrivate())
    return {"static", "AICORE", "inline"};
  return {"AICORE"};
}

} // namespace

std::optional<KernelKind> coreOfTiles(Operation *op) {
  std::optional<KernelKind> core;
  if (auto fifo = dyn_cast<FifoOpInterface>(op))
    return fifo.getSide();
  // Of a move between the two, the source says who runs it.
  if (isa<PipeOpInterface>(op))
    for (Type type : op->getOperandTypes())
      if (auto tile = dyn_cast<TileBufType>(type); tile && !core)
        core = tile.getSpace() == AddressSpace::Vec ? KernelKind::Vector
                                                    : KernelKind::Cube;
  return core;
}

emitc::FuncOp Lowering::run() {
  survey();
  emitc::FuncOp function = declareFunction();
  if (!source.isExternal() && !hasFailed)
    lowerBody(function);
  return hasFailed ? nullptr : function;
}

void Lowering::survey() {
  core = getKernelKind(source);
  bool infers = !core;
  unsigned depth = 0, deepest = 0;
  source.walk([&](Operation *op, const WalkStage &stage) {
    if (isa<scf::ForOp>(op))
      deepest =
          std::max(deepest, stage.isBeforeAllRegions() ? ++depth : depth--);
    storesScalars |= isa<StoreScalarOp>(op);
    usesFifos |= isa<FifoInitOpInterface>(op);
    if (auto used = infers ? coreOfTiles(op) : std::nullopt)
      mixesCores |= std::exchange(core, used).value_or(*used) != *used;
  });
  if (mixesCores)
    core.reset();
  names = NameTable(deepest);
  for (const auto &entry : file.functionNames)
    names.reserve(entry.second);
}

/// Device code has no tuples, so several results go out through references.
emitc::FuncOp Lowering::declareFunction() {
  auto opaque = [&](const std::string &name) -> Type {
    // EmitC keeps pointers apart.
    StringRef pointee = name;
    if (pointee.consume_back("*"))
      return emitc::PointerType::get(
          builder.getType<emitc::OpaqueType>(pointee));
    return builder.getType<emitc::OpaqueType>(name);
  };
  SmallVector<Type> parameters, results;
  for (Type type : source.getArgumentTypes())
    parameters.push_back(opaque(typeName(type)));
  for (Type type : source.getResultTypes())
    if (source.getNumResults() == 1)
      results.push_back(opaque(typeName(type)));
    else
      parameters.push_back(opaque(typeName(type) + "&"));
  auto function = emitc::FuncOp::create(
      builder, source.getLoc(), file.functionNames[source.getName()],
      builder.getFunctionType(parameters, results));
  function.setSpecifiersAttr(builder.getStrArrayAttr(specifiersOf(source)));
  if (source.isExternal())
    function.setPrivate();
  return function;
}

/// EmitC's printer numbers the parameters, so the body starts by naming them.
void Lowering::bindParameters(Block &entry) {
  for (auto [argument, parameter] :
       llvm::zip(source.getArguments(), entry.getArguments())) {
    if (argument.use_empty())
      continue;
    std::string name =
        sourceName(argument).empty()
            ? names.unique("arg" + std::to_string(argument.getArgNumber()))
            : nameFor(argument, "arg");
    bind(argument, name);
    line(variableType(argument) + " " + name + " = {};", parameter);
  }
}

void Lowering::lowerReturn(Operation *op, Block &entry) {
  llvm::SaveAndRestore returning(current, op);
  flushScalarStores(op);
  if (op->getNumOperands() == 1 && core)
    return line("return " + passed(op->getOperand(0), {}).text + ";");
  if (op->getNumOperands() > 1)
    for (auto [result, reference] :
         llvm::zip(op->getOperands(),
                   entry.getArguments().take_back(op->getNumOperands())))
      line("{} = {};",
           {reference, literal(passed(result, {}), reference.getType())});
}

void Lowering::lowerBody(emitc::FuncOp function) {
  if (!source.getBody().hasOneBlock()) {
    fail() << "has more than one block";
    return;
  }
  Block *entry = function.addEntryBlock();
  builder.setInsertionPointToStart(entry);
  Operation *terminator = source.front().getTerminator();
  auto body = [&] {
    lowerBlock(source.front());
    if (!hasFailed)
      lowerReturn(terminator, *entry);
  };
  onCore(core, [&] {
    bindParameters(*entry);
    if (core == KernelKind::Vector || mixesCores)
      resetVectorMask();
    if (needsOneVectorCore())
      when("get_subblockid() == 0", body);
    else
      body();
  });
  if (hasFailed)
    return;

  // After a guarded body, only the other kind of core gets here.
  Value result;
  if (source.getNumResults() == 1)
    result = literal(core ? "{}" : passed(terminator->getOperand(0), {}),
                     function.getResultTypes()[0]);
  emitc::ReturnOp::create(builder, terminator->getLoc(), result);

  builder.setInsertionPoint(entry, std::next(entry->begin(), core ? 1 : 0));
  for (const auto &[spec, name] : aliases)
    line("using " + name + " = " + tileName(spec) + ";");
}

/// The vendor's compiler builds the same text once for each kind of core.
void Lowering::onCore(std::optional<KernelKind> core,
                      function_ref<void()> body) {
  if (!core)
    return body();
  StringRef macro = core == KernelKind::Cube ? "__DAV_CUBE__" : "__DAV_VEC__";
  line("#if defined(" + macro + ")");
  body();
  line("#endif // " + macro);
}

void Lowering::resetVectorMask() {
  onCore(mixesCores ? std::optional(KernelKind::Vector) : std::nullopt, [&] {
    call({"set_mask_norm", {}});
    call({"set_vector_mask", {integer(-1), integer(-1)}});
  });
}

void Lowering::lowerCall(func::CallOp op) {
  Call invocation = {file.functionNames[op.getCallee()], {}};
  for (Value operand : op.getOperands())
    invocation.arguments.push_back(passed(operand, {}));
  if (op.getNumResults() != 1) {
    for (const Variable &result : declareVariables(op.getResults(), {}, false))
      invocation.arguments.push_back(result.name);
    return call(invocation);
  }
  Value result = op.getResult(0);
  std::string name = nameFor(result, "val");
  bind(result, name);
  line(variableType(result) + " " + name + " = " +
       callOf(invocation.callee, invocation.arguments).text + ";");
}

} // namespace tilewright::ascend
