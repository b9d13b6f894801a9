//===- Unrolling.cpp - Gives neighbouring trips tiles of their own --------===//
//
// Upstream's unroller adds a second loop for the trips that are left over. That
// hides a loop's first trip from liveness, and is wrong if the upper bound lies
// below the lower.
//
//===----------------------------------------------------------------------===//

#include "Unrolling.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Support/Forwarding.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tilewright {
namespace {

constexpr StringLiteral kUnrolledAttrName = "pto.unrolled";

/// Whether the op's result is its first operand's bytes, or an address in them.
bool passesPlace(Operation *op) {
  return isa<WindowOpInterface, arith::AddIOp>(op) ||
         (isa<BufferOpInterface>(op) &&
          cast<BufferOpInterface>(op).getAllocation().address);
}

/// Leaves only the ops of one arm.
void keepArm(scf::IfOp branch, unsigned arm) {
  IRRewriter rewriter(branch);
  Region &region = branch->getRegion(arm);
  if (region.empty())
    return rewriter.eraseOp(branch);
  Operation *yield = region.front().getTerminator();
  rewriter.inlineBlockBefore(&region.front(), branch);
  rewriter.replaceOp(branch, yield->getOperands());
  rewriter.eraseOp(yield);
}

class Unroller {
public:
  explicit Unroller(scf::ForOp loop)
      : loop(loop), loc(loop.getLoc()), builder(loop) {
    loop.walk([&](scf::IfOp branch) {
      if (auto test = matchFirstIterationTest(branch);
          test && test->loop == loop)
        firstArms[branch] = test->firstArm;
    });
  }

  void run(int factor) {
    std::optional<int64_t> trips = constantTripCount(loop);
    SmallVector<Value> carried = loop.getInitArgs();
    int64_t done = 0;
    if (!trips || *trips / factor > 1) {
      done = trips.value_or(0) / factor * factor;
      carried = addLoop(factor, trips ? advance(loop.getLowerBound(), done)
                                      : loop.getUpperBound());
    }
    for (; done < trips.value_or(0); ++done)
      carried =
          addCopy(advance(loop.getLowerBound(), done), carried, done == 0);
    loop->replaceAllUsesWith(carried);
    loop.erase();
  }

private:
  Value steps(int64_t count) {
    Type type = loop.getStep().getType();
    std::optional<int64_t> step = constantOf(loop.getStep());
    Value constant = arith::ConstantOp::create(
        builder, builder.getUnknownLoc(),
        builder.getIntegerAttr(type, count * step.value_or(1)));
    return step ? constant
                : builder.createOrFold<arith::MulIOp>(builder.getUnknownLoc(),
                                                      loop.getStep(), constant);
  }

  Value advance(Value counter, int64_t count) {
    return count == 0
               ? counter
               : builder.createOrFold<arith::AddIOp>(
                     loop.getInductionVar().getLoc(), counter, steps(count));
  }

  ValueRange addLoop(int factor, Value end) {
    bool isGuarded = !constantTripCount(loop);
    auto wide = scf::ForOp::create(
        builder, loc, loop.getLowerBound(), end, steps(factor),
        loop.getInitArgs(), [](OpBuilder &, Location, Value, ValueRange) {});
    wide->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    if (isGuarded)
      wide->setDiscardableAttr(kUnrolledAttrName, builder.getI32IntegerAttr(
                                                      copiesIn(loop) * factor));
    for (auto [own, old] : llvm::zip(wide.getBody()->getArguments(),
                                     loop.getBody()->getArguments()))
      own.setLoc(old.getLoc());

    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(wide.getBody());
    SmallVector<Value> carried =
        addCopy(wide.getInductionVar(), wide.getRegionIterArgs(), std::nullopt);
    for (int copy = 1; copy < factor; ++copy) {
      Value counter = advance(wide.getInductionVar(), copy);
      if (isGuarded)
        enterGuard(counter, carried);
      carried = addCopy(counter, carried, false);
    }
    scf::YieldOp::create(builder, loc, carried);
    return wide.getResults();
  }

  /// Ends the block with a branch, and goes on in the arm for a trip that is
  /// still to be made.
  void enterGuard(Value counter, ValueRange carried) {
    Value isDue = arith::CmpIOp::create(builder, builder.getUnknownLoc(),
                                        arith::CmpIPredicate::slt, counter,
                                        loop.getUpperBound());
    auto branch = scf::IfOp::create(builder, loc, carried.getTypes(), isDue,
                                    /*addThenBlock=*/true, !carried.empty());
    scf::YieldOp::create(builder, loc, branch.getResults());
    if (!carried.empty()) {
      builder.setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(builder, loc, carried);
    }
    builder.setInsertionPointToStart(branch.thenBlock());
  }

  /// Returns what the copy yields. Branches whose way is now known are gone.
  SmallVector<Value> addCopy(Value counter, ValueRange carried,
                             std::optional<bool> isFirst) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), counter);
    mapping.map(loop.getRegionIterArgs(), carried);
    Operation *yield = nullptr;
    for (Operation &op : *loop.getBody())
      yield = builder.clone(op, mapping);

    loop.getBody()->walk([&](scf::IfOp original) {
      auto branch = cast<scf::IfOp>(mapping.lookup(original.getOperation()));
      std::optional<unsigned> arm;
      if (std::optional<int64_t> holds = constantOf(branch.getCondition()))
        arm = *holds == 0;
      else if (isFirst && firstArms.contains(original))
        arm = firstArms.at(original) ^ !*isFirst;
      if (arm)
        keepArm(branch, *arm);
    });
    SmallVector<Value> yielded = yield->getOperands();
    yield->erase();
    return yielded;
  }

  scf::ForOp loop;
  Location loc;
  OpBuilder builder;
  /// For each test of the first trip, the arm that runs then.
  DenseMap<Operation *, unsigned> firstArms;
};

} // namespace

int copiesIn(scf::ForOp loop) {
  auto copies = loop->getAttrOfType<IntegerAttr>(kUnrolledAttrName);
  return copies ? static_cast<int>(std::max<uint64_t>(
                      copies.getValue().getLimitedValue(16), 1))
                : 1;
}

bool canUnroll(scf::ForOp loop) {
  constexpr int64_t kLargest = 1 << 28;
  auto isSmall = [](Value value) {
    std::optional<int64_t> number = constantOf(value);
    return number && -kLargest < *number && *number < kLargest;
  };
  Type type = loop.getStep().getType();
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto isRisky = [&](Value value) {
    return !isSmall(value) && (width < 64 || constantOf(value));
  };
  return !loop.getUnsignedCmp() && width >= 32 &&
         constantTripCount(loop).value_or(2) > 1 &&
         llvm::none_of(
             loop->getOperands().take_front(loop.getNumControlOperands()),
             isRisky) &&
         !pto::contains(loop, [](Operation *op) {
           return isa<pto::ReserveBufferOp, pto::FifoInitOpInterface>(op) ||
                  op->hasTrait<RebindsHandle>();
         });
}

bool canSink(Operation *buffer, scf::ForOp loop) {
  bool isInside = loop->isAncestor(buffer);
  return llvm::all_of(buffer->getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (passesPlace(user))
      return use.getOperandNumber() == 0 && canSink(user, loop);
    // A valid shape that is set outlasts the trip.
    return forwardedTo(use).empty() &&
           (isInside || !isa<pto::SetValidShapeOp>(user));
  });
}

void sinkBuffers(const DenseSet<Operation *> &buffers, scf::ForOp loop) {
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(loop.getRegion(), used);
  auto builder = OpBuilder::atBlockBegin(loop.getBody());
  IRMapping mapping;
  llvm::SetVector<Operation *> originals;
  for (Value value : used) {
    SmallVector<Operation *> chain = {value.getDefiningOp()};
    while (chain.back() && passesPlace(chain.back()))
      chain.push_back(chain.back()->getOperand(0).getDefiningOp());
    if (!buffers.contains(chain.back()))
      continue;
    for (Operation *op : llvm::reverse(chain))
      if (originals.insert(op))
        builder.clone(*op, mapping);
    replaceAllUsesInRegionWith(value, mapping.lookup(value), loop.getRegion());
  }
  for (Operation *op : llvm::reverse(originals))
    if (op->use_empty())
      op->erase();
}

void unroll(scf::ForOp loop, int factor) { Unroller(loop).run(factor); }

} // namespace tilewright
