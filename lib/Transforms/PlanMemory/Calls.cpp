//===- Calls.cpp - The buffers of functions that run together -------------===//

#include "Calls.h"

#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

CallCheck::CallCheck(ModuleOp module) {
  SymbolTableCollection symbols;
  module.walk([&](CallOpInterface call) {
    Operation *caller = call->getParentOfType<CallableOpInterface>();
    Operation *callee = call.resolveCallableInTable(&symbols);
    if (!caller || !callee)
      return;
    functions[caller].neighbours[0].push_back(callee);
    functions[callee].neighbours[1].push_back(caller);
  });
  for (auto &[op, function] : functions)
    op->walk([&](BufferOpInterface buffer) {
      LocationAttr &first =
          function.buffers[static_cast<unsigned>(buffer.getAllocation().space)];
      first = first ? first : LocationAttr(buffer.getLoc());
    });
}

LogicalResult CallCheck::check(Operation *function,
                               const MemoryTrace &trace) const {
  if (!functions.contains(function))
    return success();
  SmallVector<Operation *> relatives;
  for (unsigned way : {0, 1}) {
    llvm::SetVector<Operation *> found;
    for (size_t i = 0; i <= found.size(); ++i)
      found.insert_range(
          functions.at(i ? found[i - 1] : function).neighbours[way]);
    llvm::append_range(relatives, found);
  }
  std::array<bool, hw::kNumSpaces> seen = {};
  for (const TraceBuffer &buffer : trace.buffers()) {
    auto space = static_cast<unsigned>(buffer.allocation.space);
    if (buffer.isGiven() || std::exchange(seen[space], true))
      continue;
    for (Operation *relative : relatives)
      if (LocationAttr other = functions.at(relative).buffers[space]) {
        InFlightDiagnostic error =
            emitError(buffer.op->getLoc(),
                      "cannot plan across calls: this function and one that it "
                      "runs with both have buffers in ")
            << StringRef(hw::spaceName(buffer.allocation.space))
            << "; inline the call";
        error.attachNote(Location(other))
            << "the other function's buffer is here";
        return error;
      }
  }
  return success();
}

} // namespace tilewright
