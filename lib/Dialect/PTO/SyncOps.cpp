//===- SyncOps.cpp - Fences, caches and ordering between cores ------------===//

#include "tilewright/Dialect/PTO/SyncOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Terms.h"
#include "tilewright/Support/Values.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::pto {
namespace {

/// A literal, or a value that is an `index` unless its type follows.
ParseResult parseNumber(OpAsmParser &parser, IntegerAttr &literal,
                        std::optional<OpAsmParser::UnresolvedOperand> &value,
                        Type &type) {
  OpAsmParser::UnresolvedOperand operand;
  if (OptionalParseResult parsed = parser.parseOptionalOperand(operand);
      parsed.has_value()) {
    value = operand;
    type = parser.getBuilder().getIndexType();
    return failure(*parsed || (succeeded(parser.parseOptionalColon()) &&
                               parser.parseType(type)));
  }
  int32_t number = 0;
  if (parser.parseInteger(number))
    return failure();
  literal = parser.getBuilder().getI32IntegerAttr(number);
  return success();
}

void printNumber(OpAsmPrinter &printer, Operation *, IntegerAttr literal,
                 Value value, Type type) {
  if (!value)
    printer << literal.getInt();
  else if (type.isIndex())
    printer << value;
  else
    printer << value << " : " << type;
}

ParseResult parseLock(OpAsmParser &parser, Attribute &work,
                      IntegerAttr &literal,
                      std::optional<OpAsmParser::UnresolvedOperand> &value,
                      Type &type, IntegerAttr &mode) {
  bool hasBrackets = succeeded(parser.parseOptionalLSquare());
  PipeAttr pipe;
  if ((hasBrackets ? parseWork(parser, work) : parseCase(parser, pipe)) ||
      parser.parseComma() || parseNumber(parser, literal, value, type))
    return failure();
  work = hasBrackets ? work : pipe;
  if (int32_t number = 0; succeeded(parser.parseOptionalComma())) {
    if (parser.parseInteger(number))
      return failure();
    mode = parser.getBuilder().getI32IntegerAttr(number);
  }
  return failure(hasBrackets && parser.parseRSquare());
}

void printLock(OpAsmPrinter &printer, Operation *op, Attribute work,
               IntegerAttr literal, Value value, Type type, IntegerAttr mode) {
  printer << '[' << work << ", ";
  printNumber(printer, op, literal, value, type);
  if (mode)
    printer << ", " << mode.getValue();
  printer << ']';
}

/// A mode may be among them too, with any type. It is kept as if it were not.
ParseResult parseLockAttributes(OpAsmParser &parser, NamedAttrList &all) {
  if (parser.parseOptionalAttrDict(all))
    return failure();
  if (auto mode = dyn_cast_or_null<IntegerAttr>(all.get("mode"))) {
    if (!mode.getValue().isSignedIntN(32))
      return parser.emitError(parser.getNameLoc(), "the mode is too large");
    all.set("mode", parser.getBuilder().getI32IntegerAttr(
                        mode.getValue().getSExtValue()));
  }
  return success();
}

void printLockAttributes(OpAsmPrinter &printer, Operation *,
                         DictionaryAttr all) {
  printer.printOptionalAttrDict(all.getValue(), {"op_type", "id", "mode"});
}

/// A pointer's type may be without its name, as in `<i64, gm>`.
ParseResult parseAddress(OpAsmParser &parser, Type &type) {
  if (OptionalParseResult full = parser.parseOptionalType(type);
      full.has_value())
    return *full;
  type = PtrType::parse(parser);
  return success(type != nullptr);
}

void printAddress(OpAsmPrinter &printer, Operation *, Type type) {
  printer << type;
}

LogicalResult verifyNumbered(Operation *op, Pipe pipe, OpFoldResult number,
                             int64_t limit) {
  int64_t id = constantOf(number).value_or(0);
  return Rules(op)
      .expect(op->hasAttr("id") != (op->getNumOperands() == 1),
              "expects one id")
      .expect(pipe != Pipe::All, "needs one pipe; PIPE_ALL is for barriers")
      .expect(id >= 0 && id < limit, "expects an id from 0 to ", limit - 1,
              ", but has ", id);
}

/// The ids that a hard `syncall` takes: for the cube cores, from the vector
/// cores to their cube core and back, and for the vector cores.
constexpr uint32_t kCubesId = 1U << 11, kMixIds = 3U << 12,
                   kVectorsId = 1U << 14;

/// Whether the signal has one of a5's own ids, of which the upper 16 are those
/// of the second vector core.
bool staysInBlock(Operation *op) {
  return isa<SetIntraBlockOp, WaitIntraBlockOp>(op) && !isA3(op);
}

LogicalResult verifySignalForTarget(Operation *op, Pipe pipe) {
  SignalIds own = getSignalIds(op);
  bool collides = false;
  if (auto function = op->getParentOfType<FunctionOpInterface>();
      function &&
      ((own.scheduler | own.inBlock) & (kCubesId | kMixIds | kVectorsId)))
    function.walk([&](SyncAllOp all) {
      SignalIds ids = getSignalIds(all);
      collides |=
          (own.scheduler & ids.scheduler) || (own.inBlock & ids.inBlock);
    });
  return Rules(op)
      .expect(!collides, "has an id that a hard 'pto.syncall' of this function "
                         "uses too; those are among 11 to 14")
      .expect(pipe != Pipe::S || !isA3(op) || !isa<SetIntraBlockOp>(op),
              "cannot signal from PIPE_S on a3");
}

void guardSignal(Operation *op, OpFoldResult number,
                 SmallVectorImpl<Guard> &guards) {
  int64_t limit = int64_t(hw::kCrossCoreFlags) * (staysInBlock(op) ? 2 : 1);
  auto value = dyn_cast<Value>(number);
  Term id = value ? Term::of(value) : *constantOf(number);
  require(guards, id >= 0 && id < limit, "an id from 0 to " + Twine(limit - 1));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SyncOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerSyncOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/SyncOps.cpp.inc"
      >();
}

SignalIds getSignalIds(Operation *op) {
  return llvm::TypeSwitch<Operation *, SignalIds>(op)
      .Case<SyncSetOp, SyncWaitOp, SetCrossBlockOp, WaitCrossBlockOp,
            SetIntraBlockOp, WaitIntraBlockOp>([&](auto signal) {
        std::optional<int64_t> id = constantOf(signal.getNumber());
        uint32_t bit = id >= 0 ? 1U << *id % hw::kCrossCoreFlags : 0;
        return staysInBlock(op) ? SignalIds{0, bit} : SignalIds{bit, 0};
      })
      .Case([&](SyncAllOp all) -> SignalIds {
        if (all.getMode() != SyncAllMode::Hard)
          return {};
        if (all.getCoreType() != SyncCores::Both)
          return {all.getCoreType() == SyncCores::Cube ? kCubesId : kVectorsId};
        return isA3(op) ? SignalIds{kCubesId | kMixIds, 0}
                        : SignalIds{kCubesId, kMixIds};
      })
      .Default(SignalIds());
}

LogicalResult CacheInvalidOp::verify() {
  auto pointer =
      getAddress() ? dyn_cast<PtrType>(getAddress().getType()) : PtrType();
  AddressSpace space =
      pointer ? pointer.getSpace() : getSpace().value_or(AddressSpace::GM);
  if (space != AddressSpace::GM)
    return emitOpError("works on gm only, not on ") << stringifyEnum(space);
  return success();
}

LogicalResult SyncAllOp::verify() {
  constexpr int64_t kWorkspaceElements = 16;
  Value workspace = getWorkspace();
  if (getMode() == SyncAllMode::Hard)
    return Rules(*this).expect(getNumOperands() == 0,
                               "expects no operands in the hard mode, but has ",
                               getNumOperands());
  if (!workspace)
    return emitOpError("needs a workspace in the soft mode");
  Rules rules(*this);
  rules.elements(workspace, "the workspace", kI32);
  if (auto pointer = dyn_cast<PtrType>(workspace.getType()))
    return rules.expect(pointer.getSpace() == AddressSpace::GM,
                        "expects the workspace in gm, but it is in ",
                        stringifyEnum(pointer.getSpace()));
  int64_t elements = 1;
  for (int64_t extent : viewShape(workspace))
    elements = std::min(
        kWorkspaceElements,
        elements * (extent < 0 ? kWorkspaceElements
                               : std::min(extent, kWorkspaceElements)));
  return rules.expect(elements == kWorkspaceElements,
                      "expects a workspace of at least ", kWorkspaceElements,
                      " elements, but it has ", elements);
}

} // namespace tilewright::pto
