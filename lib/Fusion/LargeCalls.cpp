//===- LargeCalls.cpp - Where the host needs much memory ------------------===//

#include "LargeCalls.h"
#include "tilewright/Support/Values.h"

namespace tilewright::fusion {

using namespace tile;

/// Of a tensor that the host has made. Zero for any other value, and for one
/// whose sizes have no bounds.
static double madeBytes(Value value, ArrayRef<Attribute> bounds) {
  AffineMap layout;
  if (auto alloc = value.getDefiningOp<AllocOp>())
    layout = alloc.getLayout();
  else if (auto call = value.getDefiningOp<CallOp>())
    if (auto map = dyn_cast<AffineMapAttr>(
            call.getLayouts()[cast<OpResult>(value).getResultNumber()]))
      layout = map.getValue();
  SmallVector<Attribute> numbers;
  if (!layout || failed(layout.constantFold(
                     bounds.take_front(layout.getNumSymbols()), numbers)))
    return 0;
  Type element = cast<PtrType>(value.getType()).getElementType();
  double bytes = std::ceil(static_cast<double>(elementBits(element)) / 8);
  for (Attribute size : ArrayRef(numbers).take_front(numbers.size() / 2))
    bytes *= static_cast<double>(cast<IntegerAttr>(size).getInt());
  return bytes;
}

SmallVector<int64_t> countLargeCalls(ProgramOp program, int64_t bytes) {
  SmallVector<Attribute> bounds;
  for (ScalarOp scalar : program.getOps<ScalarOp>())
    if (scalar.getSize()) {
      std::optional<int64_t> bound = constantOf(scalar.getBoundAttr());
      bounds.push_back(bound ? Builder(program).getIndexAttr(*bound) : nullptr);
    }
  SmallVector<int64_t> counts;
  int64_t calls = 0;
  for (Operation &step : *program.getBody()) {
    if (isa<LaunchOp, GridOp>(step))
      counts.push_back(calls);
    if (!isa<CallOp>(step))
      continue;
    double own = 0;
    for (Value value :
         llvm::concat<Value>(step.getOperands(), step.getResults()))
      own += madeBytes(value, bounds);
    calls += own > static_cast<double>(bytes);
  }
  return counts;
}

} // namespace tilewright::fusion
