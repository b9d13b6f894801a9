//===- Extents.cpp - How far a pointer parameter reaches ------------------===//

#include "tilewright/Sync/Extents.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::sync {
namespace {

using namespace arith;
using namespace pto;

/// Longer chains of arithmetic, or of pointers, are not followed.
constexpr int kDeepest = 32;

bool hasNegativeStride(MakeTensorViewOp view) {
  return llvm::any_of(view.getStrides(), [](Value stride) {
    return constantOf(stride).value_or(0) < 0;
  });
}

} // namespace

Extents::Knowledge Extents::knowledgeOf(Value value, int depth) {
  if (auto found = knowledge.find(value); found != knowledge.end())
    return found->second;
  Knowledge result = depth < kDeepest ? deduce(value, depth + 1) : Unknown;
  return knowledge[value] = result;
}

Extents::Knowledge Extents::deduce(Value value, int depth) {
  if (!value.getType().isSignlessIntOrIndex())
    return Unknown;
  if (std::optional<Identity> identity = getIdentity(value))
    return runner == OneCore || identity == Identity::Blocks ? Fixed : Bounded;
  if (scf::ForOp loop = loopCountedBy(value))
    return std::min({knowledgeOf(loop.getLowerBound(), depth),
                     knowledgeOf(loop.getUpperBound(), depth), Bounded});
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa<FunctionOpInterface>(value.getParentBlock()->getParentOp()) &&
                   value.getParentBlock()->isEntryBlock()
               ? Fixed
               : Unknown;
  bool divides =
      isa<DivSIOp, DivUIOp, CeilDivSIOp, FloorDivSIOp, RemSIOp, RemUIOp>(op);
  // Only a positive constant is sure not to trap ahead of the op's own place.
  if (divides
          ? constantOf(op->getOperand(1)) <= 0
          : !isa<arith::ConstantOp, AddIOp, SubIOp, MulIOp, MinSIOp, MaxSIOp,
                 IndexCastOp, ExtSIOp, CmpIOp, arith::SelectOp>(op))
    return Unknown;
  Knowledge least = Fixed;
  for (Value operand : op->getOperands())
    least = std::min(least, knowledgeOf(operand, depth));
  bool keepsOrder = isWide(value.getType()) && !isa<arith::SelectOp>(op);
  return least == Bounded && !keepsOrder ? Unknown : least;
}

std::optional<SmallVector<Span, 1>> Extents::spansOf(BlockArgument parameter) {
  auto type = dyn_cast<PtrType>(parameter.getType());
  if (!type || elementBytes(type.getElementType()) == 0)
    return std::nullopt;
  SmallVector<Span, 1> spans;
  SmallVector<std::pair<Value, Span>> work = {{parameter, {}}};
  while (!work.empty()) {
    auto [pointer, start] = work.pop_back_val();
    bool hasView =
        llvm::any_of(pointer.getUsers(), llvm::IsaPred<MakeTensorViewOp>);
    for (Operation *user : pointer.getUsers()) {
      Span span = start;
      if (auto view = dyn_cast<MakeTensorViewOp>(user)) {
        if (hasNegativeStride(view))
          return std::nullopt;
        span.view = view;
        spans.push_back(std::move(span));
      } else if (isa<AddPtrOp, LoadScalarOp, StoreScalarOp>(user)) {
        Value offset = user->getOperand(1);
        // A computed index is one into the pointer's view, if it has one.
        if (!isa<AddPtrOp>(user) && hasView && !constantOf(offset))
          continue;
        if (knowledgeOf(offset) == Unknown || span.offsets.size() == kDeepest)
          return std::nullopt;
        span.offsets.push_back(offset);
        if (isa<AddPtrOp>(user))
          work.emplace_back(user->getResult(0), std::move(span));
        else
          spans.push_back(std::move(span));
      } else if (!isa<FifoInitOpInterface, CacheInvalidOp, PtrToIntOp,
                      SetFftsOp, SyncAllOp>(user)) {
        return std::nullopt;
      }
    }
  }
  return spans;
}

} // namespace tilewright::sync
