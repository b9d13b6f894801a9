//===- Function.cpp - Signatures, and what surrounds a body ---------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/Cores.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Support/Names.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// How deep the loops nest that one op may become.
constexpr unsigned kMostOwnLoops = 2;

/// PyPTO turns `AICORE void` into `static __aicore__ void`, and finds kernels
/// by it, so a private function has `inline` between the two.
SmallVector<StringRef, 3> specifiersOf(func::FuncOp function) {
  if (isEntry(function))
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

emitc::FuncOp Lowering::run() {
  survey();
  FailureOr<Pitches> chosen = Pitches::choose(source);
  if (failed(chosen))
    return nullptr;
  pitches = std::move(*chosen);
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
    mixesCores |= infers && isa<SectionOpInterface>(op);
    if (auto used = infers ? coreOf(op) : std::nullopt)
      mixesCores |= std::exchange(core, used).value_or(*used) != *used;
  });
  if (mixesCores)
    core.reset();
  names = NameTable(deepest + kMostOwnLoops, &file.names);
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

void Lowering::lowerReturn(Operation *op) {
  llvm::SaveAndRestore returning(current, op);
  // Scalar stores stay in the data cache until it is written back.
  if (storesScalars)
    flushScalarStores(*this, op);
  if (op->getNumOperands() > 1)
    for (auto [result, reference] :
         llvm::zip(op->getOperands(), resultReferences))
      line("{} = {};",
           {reference, literal(passed(result, {}), reference.getType())});
  if (op->getNumOperands() == 1 && returnsEarly())
    line("return " + passed(op->getOperand(0), {}).text + ";");
  else if (!source.getBody().hasOneBlock())
    line("return;");
}

void Lowering::lowerBody(emitc::FuncOp function) {
  Block *entry = function.addEntryBlock();
  builder.setInsertionPointToStart(entry);
  resultReferences = entry->getArguments().drop_front(source.getNumArguments());
  Operation *terminator = source.front().getTerminator();
  auto body = [&] {
    if (!source.getBody().hasOneBlock())
      return lowerBranches();
    lowerBlock(source.front());
    if (!hasFailed)
      lowerReturn(terminator);
  };
  onCore(core, [&] {
    bindParameters(*entry);
    if (core == KernelKind::Vector)
      return onVectorCores(body);
    if (mixesCores)
      onCore(KernelKind::Vector, [&] { resetVectorMask(); });
    body();
  });
  if (hasFailed)
    return;

  // After a guarded body, only the other kind of core gets here.
  Value result;
  if (source.getNumResults() == 1)
    result =
        literal(returnsEarly() ? "{}" : passed(terminator->getOperand(0), {}),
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

void Lowering::onOwnCore(function_ref<void()> body) {
  onCore(mixesCores ? coreOf(current) : std::nullopt, body);
}

void Lowering::onVectorCores(function_ref<void()> body) {
  if (core)
    resetVectorMask();
  if (needsOneVectorCore())
    return when("get_subblockid() == 0", body);
  body();
}

void Lowering::resetVectorMask() {
  call({"set_mask_norm", {}});
  call({"set_vector_mask", {integer(-1), integer(-1)}});
}

void Lowering::lowerSection(SectionOpInterface op) {
  llvm::SaveAndRestore inside(mixesCores, false);
  auto body = [&] { lowerBlock(op->getRegion(0).front()); };
  onCore(op.getKind(), [&] {
    if (op.getKind() == KernelKind::Vector && !core)
      return onVectorCores(body);
    body();
  });
}

void Lowering::lowerCall(func::CallOp op) {
  Call invocation = {file.functionNames[op.getCallee()], {}};
  // A parameter or a loop counter would hide it.
  if (names.isThePrinters(invocation.callee))
    invocation.callee.insert(0, "::");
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
