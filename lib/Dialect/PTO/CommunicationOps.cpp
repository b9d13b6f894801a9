//===- CommunicationOps.cpp - Transfers between ranks ---------------------===//

#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

namespace tilewright::pto {
namespace {

using enum Pipe;

/// Loads and stores in turn. Each of two staging tiles has an event id of its
/// own. A copy to or from a peer may also use the two halves of one tile so.
Routine stagedRoutine(bool hasHalves) {
  Routine routine(MTE2, MTE3, {{MTE2, MTE3}, {MTE3, MTE2}});
  if (hasHalves)
    routine.flags.append({{MTE2, MTE3, 1}, {MTE3, MTE2, 1}});
  return routine;
}

Routine reduceRoutine(Value pong) {
  Routine routine = stagedRoutine(/*hasHalves=*/false);
  routine.flags.append({{MTE2, V}, {MTE2, V, 1}, {V, MTE2}, {V, MTE3}});
  if (pong)
    routine.flags.push_back({MTE2, V, 2});
  return routine;
}

/// Checks the op's tiles, through which elements of `view` pass.
Rules stagingRules(Operation *op, Value view) {
  Rules rules(op);
  for (Value tile : llvm::make_filter_range(op->getOperands(), isTile))
    rules.space(tile, "the staging tile", AddressSpace::Vec)
        .expect(elementOf(tile) == elementOf(view),
                "expects a staging tile of ", elementOf(view),
                ", but has one of ", elementOf(tile));
  return rules;
}

/// The routine takes one type for all its tiles, which is the smallest one's.
Rules stagingRulesForTarget(Operation *op) {
  Rules rules(op);
  SmallVector<Value, 3> tiles =
      llvm::filter_to_vector<3>(SmallVector<Value>(op->getOperands()), isTile);
  for (Value tile : tiles)
    rules
        .expect(!tileType(tile).isBoxed(),
                "expects staging tiles without boxes, but has ", tile.getType())
        .expect(llvm::all_of(tiles,
                             [&](Value other) {
                               Storage own = getStorage(tile),
                                       second = getStorage(other);
                               return !own.hasGaps() ||
                                      own.geometry.sameAs(second.geometry);
                             }),
                "expects its staging tiles to have one shape and one pitch, "
                "since one is a subview with gaps");
  return rules;
}

/// The routine steps through `view` by the valid shape of its staging tile.
void guardStaging(Operation *op, Value view, SmallVectorImpl<Guard> &guards) {
  for (Value tile : llvm::make_filter_range(op->getOperands(), isTile))
    require(guards,
            (Term::validRows(tile, op) > 0 && Term::validCols(tile, op) > 0) ||
                countElements(view) == 0,
            "each staging tile to have valid elements");
}

void guardCollective(Operation *op, ValueRange group,
                     SmallVectorImpl<Guard> &guards) {
  Value first = group.front();
  guardStaging(op, first, guards);
  Term alike = 1;
  for (Value member : group.drop_front())
    for (unsigned dim = 0; dim < std::min(viewRank(first), viewRank(member));
         ++dim)
      alike = alike && (Term::extent(first, dim) <= 1 ||
                        Term::stride(member, dim) == Term::stride(first, dim));
  require(guards, alike, "the same strides throughout the group");
}

LogicalResult verifyPeerCopy(Operation *op, Value src, Value dst) {
  if (viewShape(src) != viewShape(dst) || elementOf(src) != elementOf(dst))
    return op->emitOpError("expects equal windows, but has ")
           << src.getType() << " and " << dst.getType();
  return stagingRules(op, src)
      .extents(src, "the source", isa<PartitionViewType>(src.getType()))
      .extents(dst, "the destination", isa<PartitionViewType>(dst.getType()));
}

/// `(view[, acc], recv(tiles), group(views) : types) {attributes}`
ParseResult parseCollective(OpAsmParser &parser, OperationState &state) {
  bool reduces = state.name.getStringRef() == TReduceOp::getOperationName();
  SmallVector<OpAsmParser::UnresolvedOperand> operands(reduces ? 2 : 1), tiles,
      group;
  SmallVector<Type> types;
  auto parseList = [&](StringRef name, auto &list) {
    return failure(parser.parseComma() || parser.parseKeyword(name) ||
                   parser.parseOperandList(list, AsmParser::Delimiter::Paren));
  };
  if (parser.parseLParen() || parser.parseOperand(operands[0]) ||
      (reduces && (parser.parseComma() || parser.parseOperand(operands[1]))) ||
      failed(parseList("recv", tiles)) || failed(parseList("group", group)) ||
      parser.parseColonTypeList(types) || parser.parseRParen() ||
      parser.parseOptionalAttrDict(state.attributes) ||
      checkAttributeTypes(parser, state))
    return failure();
  if (tiles.empty() || tiles.size() > 2)
    return parser.emitError(
               parser.getNameLoc(),
               "expected one or two tiles in recv(...), but found ")
           << tiles.size();
  SmallVector<size_t> sizes(operands.size() + 1, 1);
  sizes.append({tiles.size() - 1, group.size()});
  setSegments(state, sizes);
  operands.append(tiles);
  operands.append(group);
  return parser.resolveOperands(operands, types, parser.getNameLoc(),
                                state.operands);
}

template <typename Op>
void printCollective(OpAsmPrinter &printer, Op op) {
  printer << '('
          << op->getOperands().take_front(
                 op.getPingMutable().getOperandNumber())
          << ", recv(" << op.getPing();
  if (op.getPong())
    printer << ", " << op.getPong();
  printer << "), group(" << op.getGroup() << ") : " << op->getOperandTypes()
          << ')';
  printAttributes(printer, op);
}

Rules collectiveRules(Operation *op, ValueRange group, uint32_t root) {
  Value own = op->getOperand(0);
  Rules rules = stagingRules(op, own);
  rules.extents(own, "its view", false)
      .expect(root < group.size(), "expects a root within its group of ",
              group.size(), ", but has ", static_cast<int32_t>(root));
  for (Value member : group)
    rules.extents(member, "each view of the group", false)
        .sameElements(member, "each view of the group", own, "its own")
        .expect(member.getType() == group[0].getType(),
                "expects one type throughout the group, but has ",
                group[0].getType(), " and ", member.getType());
  return rules;
}

LogicalResult verifyBroadcast(TBroadcastOp op) {
  Rules rules = collectiveRules(op, op.getGroup(), op.getRoot());
  for (Value member : op.getGroup())
    rules.expect(viewShape(member) == viewShape(op.getSrc()),
                 "expects equal windows, but has ", op.getSrc().getType(),
                 " and ", member.getType());
  return rules;
}

LogicalResult verifySignal(Operation *op, Value signal) {
  return Rules(op)
      .expect(elementOf(signal).isInteger(32),
              "expects a signal of i32, but it is of ", elementOf(signal))
      .extents(signal, "the signal", false);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/CommunicationOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerCommunicationOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/CommunicationOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
