//===- PipeOps.cpp - FIFOs between cube and vector ------------------------===//

#include "tilewright/Dialect/PTO/PipeOps.h"
#include "OpSupport.h"

namespace tilewright::pto {
namespace {

constexpr std::array<Key, 6> kInitKeys = {{{"id", 32},
                                           {"dir_mask", 8},
                                           {"slot_size", 32},
                                           {"slot_num", 32},
                                           {"local_slot_num", 32},
                                           {"nosplit"}}};
constexpr std::array<Key, 2> kTransferKeys = {{{"id", 32}, {"split", 8}}};
constexpr std::array<StringLiteral, 3> kInitOperands = {
    "gm_slot_buffer", "c2v_consumer_buf", "v2c_consumer_buf"};

Pipe popPipe(Operation *op) {
  return getTarget(op).arch == hw::Arch::A3 ? Pipe::MTE2 : Pipe::S;
}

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
  SmallVector<int32_t> sizes;
  for (const auto &group : operands) {
    state.addOperands(group);
    sizes.push_back(static_cast<int32_t>(group.size()));
  }
  state.addAttribute("operandSegmentSizes",
                     parser.getBuilder().getDenseI32ArrayAttr(sizes));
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

LogicalResult verifySide(Operation *op, KernelKind side) {
  if (getKernelKind(op).value_or(side) != side)
    return op->emitOpError("must be in a ")
           << stringifyEnum(side) << " function";
  return success();
}

LogicalResult verifyFifoInit(FifoInitOpInterface op, KernelKind side) {
  unsigned mask = op.getDirMask();
  if (mask < 1 || mask > 3)
    return op.emitOpError("expects a dir_mask of 1, 2 or 3, but has ") << mask;
  if (static_cast<int32_t>(op.getSlotSize()) <= 0 ||
      static_cast<int32_t>(op.getDepth()) <= 0)
    return op.emitOpError("expects slot_size and slot_num to be positive");
  if (int64_t local = op.getLocalSlotNum().value_or(1);
      local < 1 || local > op.getDepth())
    return op.emitOpError("expects a local_slot_num from 1 to ")
           << op.getDepth();
  if (((mask & 1) && !op.getC2vConsumerBuf()) ||
      ((mask & 2) && !op.getV2cConsumerBuf()))
    return op.emitOpError("needs a consumer buffer for each direction");
  return verifySide(op, side);
}

LogicalResult verifyFifoOp(FifoOpInterface op) {
  if (op.getSplit() > 4)
    return op.emitOpError("expects a split from 0 to 4");
  bool cube = op.getSide() == KernelKind::Cube;
  if (op.getAction() == FifoAction::Push &&
      failed(verifySpace(op, op->getOperand(0), "the tile",
                         cube ? AddressSpace::Acc : AddressSpace::Vec)))
    return failure();
  if (op.getAction() == FifoAction::Pop &&
      failed(verifySpace(op, op->getResult(0), "the tile",
                         cube ? AddressSpace::Mat : AddressSpace::Vec)))
    return failure();
  return verifySide(op, op.getSide());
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
