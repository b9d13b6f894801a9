//===- PipeOps.cpp - FIFOs between cube and vector ------------------------===//

#include "tilewright/Dialect/PTO/PipeOps.h"
#include "FifoSupport.h"
#include "FifoTarget.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

constexpr std::array<Key, 7> kInitKeys = {{{"id", 32},
                                           {"dir_mask", 8},
                                           {"slot_size", 32},
                                           {"slot_num", 32},
                                           {"local_slot_num", 32},
                                           {"nosplit"},
                                           {"acc_push_epilogue"}}};
constexpr std::array<Key, 2> kTransferKeys = {{{"id", 32}, {"split", 8}}};
constexpr std::array<StringLiteral, 4> kInitOperands = {
    "gm_slot_buffer", "gm_slot_tensor", "c2v_consumer_buf", "v2c_consumer_buf"};

ParseResult parseFifoKeys(OpAsmParser &parser, IntegerAttr &id,
                          IntegerAttr &split) {
  NamedAttrList keys;
  if (parseKeys(parser, kTransferKeys, keys))
    return failure();
  id = cast_or_null<IntegerAttr>(keys.get("id"));
  split = cast_or_null<IntegerAttr>(keys.get("split"));
  return success();
}

void printFifoKeys(OpAsmPrinter &printer, Operation *op, IntegerAttr,
                   IntegerAttr) {
  printKeys(printer, kTransferKeys,
            [&](StringRef name) { return op->getAttr(name); });
}

ParseResult parseFifoInit(OpAsmParser &parser, OperationState &state) {
  std::array<SmallVector<Value, 1>, kInitOperands.size()> operands;
  auto parseOperand = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef name;
    OpAsmParser::UnresolvedOperand operand;
    Type type;
    if (parser.parseKeyword(&name) || parser.parseEqual() ||
        parser.parseOperand(operand) || parser.parseColonType(type))
      return failure();
    size_t index = llvm::find(kInitOperands, name) - kInitOperands.begin();
    if (index == kInitOperands.size() || !operands[index].empty())
      return parser.emitError(loc, "unknown or repeated operand '")
             << name << "'";
    return parser.resolveOperand(operand, type, operands[index]);
  };
  if (parseKeys(parser, kInitKeys, state) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOperand))
    return failure();
  SmallVector<size_t> sizes;
  for (const auto &group : operands) {
    state.addOperands(group);
    sizes.push_back(group.size());
  }
  setSegments(state, sizes);
  return success();
}

template <typename Op>
void printFifoInit(OpAsmPrinter &printer, Op op) {
  printKeys(printer, kInitKeys, op);
  StringRef separator;
  printer << " (";
  for (auto [index, name] : llvm::enumerate(kInitOperands))
    for (Value operand : op.getODSOperands(index))
      printer << std::exchange(separator, ", ") << name << " = " << operand
              << " : " << operand.getType();
  printer << ')';
}

ParseResult parseFifoId(OpAsmParser &parser, IntegerAttr &id) {
  NamedAttrList keys;
  if (parseKeys(parser, kTransferKeys.front(), keys))
    return failure();
  id = cast_or_null<IntegerAttr>(keys.get("id"));
  return success();
}

void printFifoId(OpAsmPrinter &printer, Operation *, IntegerAttr id) {
  printer << "{id = " << (id ? id.getInt() : 0) << '}';
}

/// The declaration that comes before `user`, in its block or in one around it.
FifoInitOpInterface findFifo(Operation *user, uint32_t id) {
  for (Operation *op = user; op && op->getBlock(); op = op->getParentOp())
    for (Operation &before :
         llvm::make_range(op->getBlock()->begin(), op->getIterator()))
      if (auto init = dyn_cast<FifoInitOpInterface>(before);
          init && init.getId() == id)
        return init;
  return {};
}

template <typename Op>
LogicalResult verifyFifoInit(Op op, KernelKind side) {
  if (op.getGmSlotBuffer() && op.getGmSlotTensor())
    return op.emitOpError(
        "expects gm_slot_buffer or gm_slot_tensor, but has both");
  if (auto id = static_cast<int32_t>(op.getId()); id < 0)
    return op.emitOpError("expects an id of 0 or more, but has ") << id;
  return failure(failed(verifyFifoShape(op)) || failed(verifySide(op, side)));
}

LogicalResult verifySetQuant(Operation *op, Value scale) {
  return failure(
      failed(Rules(op).space(scale, "the factors", AddressSpace::Scaling)) ||
      failed(verifySide(op, KernelKind::Cube)));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/PipeOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerPipeOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/PipeOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
