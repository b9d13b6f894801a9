//===- GenericForm.cpp - Reads upstream's generic form --------------------===//

#include "tilewright/Driver/GenericForm.h"
#include "Tokens.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace tilewright {
namespace {

constexpr StringLiteral kSegments = "operandSegmentSizes";

struct WaitingDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(WaitingDialect)

  explicit WaitingDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<WaitingDialect>()) {
    allowUnknownOperations();
    context->loadDialect<pto::PTODialect, scf::SCFDialect>();
  }
  /// It is as long as "pto".
  static constexpr StringLiteral getDialectNamespace() { return "ptg"; }
};

/// For each of upstream's groups of operands, a digit: its place among ours. An
/// op that is not here has the same groups.
StringRef placesOf(StringRef op) {
  return llvm::StringSwitch<StringRef>(op)
      .Cases({"tmov", "tstore"}, "0211")
      .Cases({"textract", "tinsert"}, "012433")
      .Cases({"mgather", "tpow", "tpows"}, "0132")
      .Cases({"trsqrt", "tscatter"}, "021")
      .Case("initialize_l2l_pipe", "01")
      .Case("subview", "01234")
      .Case("tgather", "045132")
      .Case("tload", "01")
      .Case("tmrgsort", "01324")
      .Case("tpop_from_aiv", "012")
      .Case("tquant", "01243")
      .Case("tsetval", "201")
      .Default({});
}

LogicalResult orderOperands(Operation *op, StringRef name,
                            OperationState &state) {
  auto given =
      dyn_cast_or_null<DenseI32ArrayAttr>(state.attributes.get(kSegments));
  bool hasSegments = state.name.hasTrait<OpTrait::AttrSizedOperandSegments>();
  if (!hasSegments)
    state.attributes.erase(kSegments);
  StringRef places = placesOf(name);
  if (places.empty()) {
    state.addOperands(op->getOperands());
    return success();
  }
  // With no segments, each operand is a group, and those at the end are
  // optional.
  SmallVector<int32_t> sizes(op->getNumOperands(), 1);
  if (given)
    sizes.assign(given.asArrayRef());
  if (name == "subview" && sizes.size() == 4 && sizes[1] == 2)
    sizes = {sizes[0], 1, 1, sizes[2], sizes[3]};

  SmallVector<SmallVector<Value, 1>> groups(*llvm::max_element(places) - '0' +
                                            1);
  OperandRange rest = op->getOperands();
  for (auto [index, size] : llvm::enumerate(sizes)) {
    if (size == 0)
      continue;
    if (size < 0 || size > std::ssize(rest) || index >= places.size())
      break;
    llvm::append_range(groups[places[index] - '0'], rest.take_front(size));
    rest = rest.drop_front(size);
  }
  if (!rest.empty())
    return emitError(op->getLoc(), "'pto.")
           << name << "' op has " << rest.size()
           << " operands that belong to no form of it that is supported";
  sizes.clear();
  for (ArrayRef<Value> group : groups) {
    state.addOperands(group);
    sizes.push_back(group.size());
  }
  if (hasSegments)
    state.attributes.set(kSegments,
                         DenseI32ArrayAttr::get(op->getContext(), sizes));
  return success();
}

/// An attribute, under our name for it and with our type.
NamedAttribute convert(NamedAttribute given, OperationName op) {
  Builder builder(op.getContext());
  StringRef name = given.getName();
  if (!llvm::is_contained(op.getAttributeNames(), given.getName()))
    name = llvm::StringSwitch<StringRef>(name)
               .Cases({"buf_id", "event_id"}, "id")
               .Case("autoAlloc", "automatic")
               .Case("sat_mode", "satmode")
               .Default(name);
  Attribute value = given.getValue();
  if (auto number = dyn_cast<IntegerAttr>(value);
      number && number.getType().isSignlessInteger(32) &&
      op.stripDialect() == "reserve_buffer")
    value = builder.getI64IntegerAttr(number.getInt());
  if (auto list = dyn_cast<ArrayAttr>(value);
      list && name == "sizes" && llvm::all_of(list, llvm::IsaPred<IntegerAttr>))
    value = builder.getDenseI64ArrayAttr(llvm::map_to_vector(
        list.getAsValueRange<IntegerAttr>(),
        [](const APInt &size) { return size.trySExtValue().value_or(-1); }));
  return builder.getNamedAttr(name, value);
}

LogicalResult convert(Operation *op) {
  StringRef name = op->getName().stripDialect();
  OperationState state(
      op->getLoc(),
      llvm::StringSwitch<std::string>(name)
          .Cases({"load", "store"}, ("pto." + name + "_scalar").str())
          .Case("fusion_region", "scf.execute_region")
          .Case("yield", "scf.yield")
          .Default(("pto." + name).str()));
  auto error = [&] {
    return emitError(op->getLoc(), "'pto.") << name << "' op ";
  };
  if (!state.name.isRegistered())
    return error() << "is unknown";

  SmallVector<NamedAttribute> attributes(op->getAttrs());
  if (Attribute properties = op->getPropertiesAsAttribute()) {
    auto named = dyn_cast<DictionaryAttr>(properties);
    if (!named)
      return error() << "expects its properties in a dictionary";
    llvm::append_range(attributes, named);
  }
  for (NamedAttribute given : attributes) {
    NamedAttribute ours = convert(given, state.name);
    state.attributes.set(ours.getName(), ours.getValue());
  }
  if (failed(orderOperands(op, name, state)) ||
      failed(state.name.verifyInherentAttrs(state.attributes, error)))
    return failure();
  state.addTypes(op->getResultTypes());
  state.addSuccessors(op->getSuccessors());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  op->replaceAllUsesWith(OpBuilder(op).create(state));
  op->erase();
  return success();
}

} // namespace

void registerGenericForm(DialectRegistry &registry) {
  registry.insert<WaitingDialect>();
}

std::optional<std::string> setGenericOpsAside(StringRef text) {
  constexpr StringLiteral kPrefix = "\"pto.";
  if (!text.contains(kPrefix) || isBytecode({text, ""}) ||
      (text.contains("\"builtin.module\"") && text.contains("tile_buf<loc=")))
    return std::nullopt;
  std::optional<std::string> renamed;
  StringRef rest = text, before;
  for (StringRef token; !(token = takeToken(rest)).empty(); before = token) {
    if (token != "(" || !before.starts_with(kPrefix))
      continue;
    if (!renamed)
      renamed = text;
    llvm::copy(WaitingDialect::getDialectNamespace(),
               renamed->begin() + (before.data() - text.data()) + 1);
  }
  return renamed;
}

LogicalResult convertGenericOps(Operation *root) {
  MLIRContext *context = root->getContext();
  if (!context->getLoadedDialect<WaitingDialect>())
    return success();
  return failure(root->walk([&](Operation *op) -> WalkResult {
                       if (!isa_and_nonnull<WaitingDialect>(op->getDialect()))
                         return WalkResult::advance();
                       return convert(op);
                     })
                     .wasInterrupted());
}

} // namespace tilewright
