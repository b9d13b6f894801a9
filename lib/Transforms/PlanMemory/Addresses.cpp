//===- Addresses.cpp - Writes a plan into the IR --------------------------===//

#include "Addresses.h"
#include "../DeadScalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
namespace {

bool isAutomatic(const TraceBuffer &buffer) {
  return !buffer.allocation.address;
}

/// The rules for an address that is not a constant, and so has not been checked
/// by its op's verifier.
LogicalResult checkAddress(const MemoryTrace &trace,
                           const TraceBuffer &buffer) {
  hw::Space space = buffer.allocation.space;
  auto isPlanned = [&] {
    return llvm::any_of(trace.buffers(), [&](const TraceBuffer &other) {
      return isAutomatic(other) && other.allocation.space == space;
    });
  };
  // Nothing can be placed safely beside a tile that could be anywhere.
  if (buffer.dynamic && isPlanned())
    return buffer.op->emitOpError("needs a constant addr, since ")
           << StringRef(hw::spaceName(space))
           << " also holds automatic buffers";

  const TraceBuffer &owner = trace.buffers()[buffer.owner];
  int64_t offset = buffer.base - owner.base;
  if (offset % buffer.allocation.alignment)
    return buffer.op->emitOpError("addr must be aligned to ")
           << buffer.allocation.alignment << " bytes, but is " << offset
           << " bytes into another buffer";
  // The planner keeps only a reserve's own bytes free.
  if (owner.allocation.kind == Allocation::Reserve &&
      buffer.extent().end > owner.extent().end && isPlanned())
    return buffer.op->emitOpError("ends ")
           << offset + buffer.allocation.size << " bytes into a reserve of "
           << owner.allocation.size << " bytes";
  return success();
}

} // namespace

LogicalResult checkAddresses(const MemoryTrace &trace) {
  return success(llvm::all_of(trace.buffers(), [&](const TraceBuffer &buffer) {
    return succeeded(checkAddress(trace, buffer));
  }));
}

void writeAddresses(FunctionOpInterface function, const FunctionPlan &plan,
                    const IRMapping &mapping) {
  const MemoryTrace &trace = plan.trace;
  std::vector<int64_t> addresses = plan.addresses();
  auto builder = OpBuilder::atBlockBegin(&function.front());
  DenseMap<int64_t, Value> constants;
  auto constant = [&](int64_t value) {
    Value &known = constants[value];
    if (!known)
      known =
          arith::ConstantIntOp::create(builder, function.getLoc(), value, 64);
    return known;
  };
  for (const Step &step : trace.steps())
    if (step.op)
      mapping.lookupOrDefault(step.op)->removeDiscardableAttr(kInPlaceAttrName);

  // An op that is about to go must not be the insertion point.
  Operation *anchor = constant(-1).getDefiningOp();
  builder.setInsertionPoint(anchor);
  SmallVector<std::pair<BufferOpInterface, int64_t>> places;
  for (const TraceBuffer &buffer : trace.buffers())
    // A tile that is meant to lie in a reserve keeps the address that says so,
    // as does one that chooses a slot.
    if (!buffer.isGiven() && !buffer.slots &&
        (isAutomatic(buffer) ||
         trace.buffers()[buffer.owner].allocation.kind != Allocation::Reserve))
      places.emplace_back(
          cast<BufferOpInterface>(mapping.lookupOrDefault(buffer.op)),
          addresses[buffer.owner] + buffer.base);
  llvm::SetVector<Operation *> sums;
  for (auto [op, address] : places) {
    if (auto old = dyn_cast_if_present<Value>(op.getAllocation().address))
      if (auto sum = old.getDefiningOp<arith::AddIOp>())
        sums.insert(sum);
    op->removeDiscardableAttr(kPreviousAddressAttrName);
    op.setPlace(address, constant);
  }
  anchor->erase();
  // One sum may be another's operand, and so go with it.
  sums.remove_if([](Operation *sum) { return !sum->use_empty(); });
  llvm::for_each(sums, eraseDeadScalars);
}

} // namespace tilewright
