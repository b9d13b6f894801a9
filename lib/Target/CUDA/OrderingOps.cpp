//===- OrderingOps.cpp - Writes the steps of scans and sorts --------------===//

#include "tilewright/Dialect/Tile/OrderingOps.h"
#include "KernelWriter.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {

using namespace tile;
using llvm::formatv;

bool KernelWriter::writeOrderingOp(Operation *op) {
  std::string callee =
      llvm::TypeSwitch<Operation *, std::string>(op)
          .Case([](CompareExchangeOp step) {
            auto [inRegister, inLane] = CompareExchangeOp::bitsFor(
                layoutOf(step).getCols(), step.getDistance());
            return formatv("compareExchange<{0}, {1}, {2}>", inRegister, inLane,
                           step.getReversed())
                .str();
          })
          .Case([](SpanEndsOp ends) {
            return formatv("spanEnds<{0}>", ends.getAxis()).str();
          })
          .Case([](SpanStartsOp starts) {
            return formatv("spanStarts<{0}>", starts.getAxis()).str();
          })
          .Default(std::string());
  if (callee.empty())
    return false;
  Value result = op->getResult(0);
  line("{0} {1};", type(result), name(result));
  line("tw::{0}({1}{2});", callee, name(result), list(op->getOperands()));
  return true;
}

} // namespace tilewright::cuda
