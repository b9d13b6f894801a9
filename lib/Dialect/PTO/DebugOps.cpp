//===- DebugOps.cpp - Printing and trapping -------------------------------===//

#include "tilewright/Dialect/PTO/DebugOps.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/ViewTerms.h"

namespace tilewright::pto {
namespace {

ParseResult parseText(OpAsmParser &parser, StringAttr &text) {
  std::string given;
  if (parser.parseString(&given))
    return failure();
  text = parser.getBuilder().getStringAttr(given);
  return success();
}

void printText(OpAsmPrinter &printer, Operation *, StringAttr text) {
  printer << text;
}

LogicalResult verifyPrint(TPrintOp op) {
  using enum AddressSpace;
  Rules rules(op);
  rules
      .expect(!op.getStaging() || isTile(op.getSrc()),
              "has a staging view, which is for tiles only, but prints ",
              op.getSrc().getType())
      .elements(op.getSrc(), "src", kNarrowNumbers);
  if (op.getStaging())
    return rules.space(op.getSrc(), "src", {Vec, Mat, Acc});
  return rules.space(op.getSrc(), "a tile with no staging view", Vec);
}

LogicalResult verifyPrintForTarget(TPrintOp op) {
  return Rules(op).expect(isA3(op) || !op.getStaging() ||
                              spaceOf(op.getSrc()) != AddressSpace::Mat,
                          "cannot print a tile in mat on a5");
}

void guardPrint(TPrintOp op, SmallVectorImpl<Guard> &guards) {
  if (!op.getStaging() || spaceOf(op.getSrc()) == AddressSpace::Vec)
    return;
  TileBufType tile = tileType(op.getSrc());
  require(guards,
          countElements(op.getStaging()) >= tile.getRows() * tile.getCols(),
          "the staging view to hold all of the tile");
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/DebugOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerDebugOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/DebugOps.cpp.inc"
      >();
}

LogicalResult PrintOp::verify() {
  // Any other conversion would read or write memory that it was not given.
  StringRef rest = getFormat();
  for (int conversions = 0; rest.contains('%');) {
    rest = rest.split('%').second;
    if (rest.consume_front("%"))
      continue;
    rest = rest.ltrim("-+ #0123456789.hljzt");
    if (++conversions > 1 || rest.empty() ||
        !StringRef("diouxXcfFeEgGaAp").contains(rest[0]))
      return emitOpError("expects a format with at most one conversion, of a "
                         "number, but has ")
             << getFormatAttr();
  }
  return success();
}

} // namespace tilewright::pto
