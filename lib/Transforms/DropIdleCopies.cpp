//===- DropIdleCopies.cpp - Removes copies of a tile onto itself ----------===//

#include "DropIdleCopies.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_DROPIDLECOPIES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

bool isSameTile(Value a, Value b) {
  if (a == b)
    return true;
  auto x = a.getDefiningOp<pto::AllocTileOp>();
  auto y = b.getDefiningOp<pto::AllocTileOp>();
  if (!x || !y || !x.getAddr() || !y.getAddr())
    return false;
  pto::TileBufType from = x.getType(), to = y.getType();
  return from.getSpace() == to.getSpace() &&
         from.getElementType() == to.getElementType() &&
         from.getGeometry().sameAs(to.getGeometry()) &&
         areEquivalent(x.getAddr(), y.getAddr());
}

struct DropIdleCopiesPass : impl::DropIdleCopiesBase<DropIdleCopiesPass> {
  void runOnOperation() override { dropIdleCopies(getOperation()); }
};

} // namespace

void dropIdleCopies(Operation *root) {
  root->walk([](pto::TMovOp copy) {
    // Further operands and attributes make it more than a copy.
    if (copy->getNumOperands() == 2 && copy->getAttrDictionary().empty() &&
        isSameTile(copy.getSrc(), copy.getDst()))
      copy.erase();
  });
}

} // namespace tilewright
