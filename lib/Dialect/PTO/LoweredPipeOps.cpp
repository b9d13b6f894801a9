//===- LoweredPipeOps.cpp - FIFOs as values -------------------------------===//

#include "tilewright/Dialect/PTO/LoweredPipeOps.h"
#include "FifoSupport.h"
#include "FifoTarget.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright::pto {
namespace {

constexpr std::array<Key, 7> kLoweredInitKeys = {{{"dir_mask", 8},
                                                  {"slot_size", 32},
                                                  {"slot_num", 32},
                                                  {"local_slot_num", 32},
                                                  {"flag_base", 32},
                                                  {"nosplit"},
                                                  {"acc_push_epilogue"}}};
constexpr Key kSplitKey = {"split", 8};

/// `{keys}(%operand : type, ...) {attributes} -> !pto.pipe`, with up to `limit`
/// operands.
ParseResult parseInit(OpAsmParser &parser, OperationState &state,
                      size_t limit) {
  auto parseOperand = [&] {
    OpAsmParser::UnresolvedOperand operand;
    Type type;
    return failure(parser.parseOperand(operand) ||
                   parser.parseColonType(type) ||
                   parser.resolveOperand(operand, type, state.operands));
  };
  if (parseKeys(parser, kLoweredInitKeys, state) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseOperand) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      checkAttributeTypes(parser, state) ||
      parser.parseArrowTypeList(state.types))
    return failure();
  if (state.operands.empty() || state.operands.size() > limit)
    return parser.emitError(parser.getNameLoc(), "expected from 1 to ")
           << limit << " operands, but found " << state.operands.size();
  SmallVector<size_t> sizes(state.operands.size(), 1);
  sizes.resize(limit);
  setSegments(state, sizes);
  return success();
}

void printInit(OpAsmPrinter &printer, Operation *op) {
  printKeys(printer, kLoweredInitKeys, op);
  printer << '(';
  llvm::interleaveComma(op->getOperands(), printer, [&](Value operand) {
    printer << operand << " : " << operand.getType();
  });
  printer << ')';
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " -> " << op->getResult(0).getType();
}

ParseResult parseSplit(OpAsmParser &parser, IntegerAttr &split) {
  NamedAttrList keys;
  if (parseKeys(parser, kSplitKey, keys))
    return failure();
  split = cast_or_null<IntegerAttr>(keys.get("split"));
  return success();
}

void printSplit(OpAsmPrinter &printer, Operation *, IntegerAttr split) {
  printer << "{split = " << split.getInt() << '}';
}

/// `[%entry,] %fifo : [type,] !pto.pipe`
ParseResult parseFreed(OpAsmParser &parser,
                       std::optional<OpAsmParser::UnresolvedOperand> &entry,
                       OpAsmParser::UnresolvedOperand &fifo, Type &entryType) {
  FifoType type;
  if (parser.parseOperand(fifo))
    return failure();
  if (failed(parser.parseOptionalComma()))
    return parser.parseColonType(type);
  entry = fifo;
  if (parser.parseOperand(fifo) || parser.parseColonType(entryType) ||
      parser.parseComma() || parser.parseType(type))
    return failure();
  // Naming a tile adds nothing: its slot is the oldest.
  if (isa<TileBufType>(entryType)) {
    entry.reset();
    entryType = {};
  }
  return success();
}

void printFreed(OpAsmPrinter &printer, Operation *op, Value, Value, Type) {
  printer << op->getOperands() << " : " << op->getOperandTypes();
}

uint32_t numberOf(Operation *init) {
  if (auto id = init->getAttrOfType<IntegerAttr>(kFrontendIdAttrName))
    return id.getValue().getLimitedValue(std::numeric_limits<int32_t>::max());
  // Written ids are never negative, so these have the top bit set.
  uint32_t number = 1U << 31;
  if (auto function = init->getParentOfType<FunctionOpInterface>())
    function.walk([&](FifoInitOpInterface other) {
      number += other != init && other->getNumResults() == 1;
      return other == init ? WalkResult::interrupt() : WalkResult::advance();
    });
  return number;
}

/// Where the function does not say, the entry or the direction does.
KernelKind sideOf(FifoOpInterface op) {
  if (std::optional<KernelKind> kind = getKernelKind(op))
    return *kind;
  FifoInitOpInterface init = op.findInit();
  bool cube = isTile(op.getEntry())
                  ? spaceOf(op.getEntry()) != AddressSpace::Vec
                  : init && (init.getDirMask() == 1) == op.isProducer();
  return cube ? KernelKind::Cube : KernelKind::Vector;
}

template <typename Op>
LogicalResult verifyInit(Op op) {
  auto base = static_cast<int32_t>(op.getFlagBase().value_or(0));
  int last = hw::kCrossCoreFlags - (op.getDirMask() == 3 ? 4 : 2);
  if (base < 0 || base > last)
    return op.emitOpError("expects a flag_base from 0 to ")
           << last << ", but has " << base;
  return failure(failed(verifyNoUnknownAttributes(op)) ||
                 failed(verifyFifoShape(op)));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/LoweredPipeOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerLoweredPipeOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/LoweredPipeOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
