//===- Interpret.cpp - Blocks and control flow ----------------------------===//

#include "tilewright/Target/CPU/Interpret.h"
#include "Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// Runs blocks one at a time. Each value keeps its array from one to the next.
class Interpreter {
public:
  Interpreter(func::FuncOp function, int64_t blocks,
              ArrayRef<exec::Argument> arguments);

  LogicalResult runBlock(int64_t index) {
    block = index;
    return run(function.front(), {});
  }

private:
  Array &operator[](Value value) { return values.find(value)->second; }
  LogicalResult fail(Operation *op, const Twine &message) const {
    return op->emitOpError() << message << " (in block " << block << ")";
  }

  /// Assigns in parallel, so that values can be swapped.
  void assign(ValueRange to, ValueRange from);
  LogicalResult run(Block &body, ValueRange yieldTo);
  LogicalResult run(scf::ForOp loop);
  LogicalResult run(scf::WhileOp loop);
  LogicalResult run(Operation *op);

  func::FuncOp function;
  int64_t block = 0, blocks;
  ArrayRef<exec::Argument> arguments;
  DenseMap<Value, Array> values;
};

Interpreter::Interpreter(func::FuncOp function, int64_t blocks,
                         ArrayRef<exec::Argument> arguments)
    : function(function), blocks(blocks), arguments(arguments) {
  auto declare = [&](ValueRange all) {
    for (Value value : all)
      values.try_emplace(value, value.getType());
  };
  function.walk([&](Operation *op) { declare(op->getResults()); });
  function.walk([&](Block *body) { declare(body->getArguments()); });
  for (auto [parameter, given] : llvm::zip(function.getArguments(), arguments))
    if (isa<PtrType>(parameter.getType()))
      (*this)[parameter].pack<int64_t>({parameter.getArgNumber()});
    else
      exec::Element(parameter.getType())
          .store((*this)[parameter].at(0, 0), given.scalar);
}

void Interpreter::assign(ValueRange to, ValueRange from) {
  auto copies =
      llvm::map_to_vector<2>(from, [&](Value value) { return (*this)[value]; });
  for (auto [value, copy] : llvm::zip(to, copies))
    (*this)[value] = std::move(copy);
}

LogicalResult Interpreter::run(Block &body, ValueRange yieldTo) {
  for (Operation &op : body.without_terminator())
    if (failed(run(&op)))
      return failure();
  assign(yieldTo, body.back().getOperands().take_back(yieldTo.size()));
  return success();
}

LogicalResult Interpreter::run(scf::ForOp loop) {
  int64_t step = (*this)[loop.getStep()].integer(),
          end = (*this)[loop.getUpperBound()].integer();
  if (step <= 0)
    return fail(loop, "has a step of " + Twine(step));
  assign(loop.getRegionIterArgs(), loop.getInitArgs());
  for (__int128 index = (*this)[loop.getLowerBound()].integer(); index < end;
       index += step) {
    (*this)[loop.getInductionVar()].pack<int64_t>({int64_t(index)});
    if (failed(run(*loop.getBody(), loop.getRegionIterArgs())))
      return failure();
  }
  assign(loop.getResults(), loop.getRegionIterArgs());
  return success();
}

LogicalResult Interpreter::run(scf::WhileOp loop) {
  assign(loop.getBeforeArguments(), loop.getInits());
  while (succeeded(run(*loop.getBeforeBody(), loop.getAfterArguments()))) {
    if (!(*this)[loop.getConditionOp().getCondition()].integer()) {
      assign(loop.getResults(), loop.getAfterArguments());
      return success();
    }
    if (failed(run(*loop.getAfterBody(), loop.getBeforeArguments())))
      break;
  }
  return failure();
}

LogicalResult Interpreter::run(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp())
    return run(loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return run(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    Region &arm = op->getRegion(!(*this)[branch.getCondition()].integer());
    return arm.empty() ? success() : run(arm.front(), op->getResults());
  }

  SmallVector<const Array *, 8> operands;
  for (Value operand : op->getOperands())
    operands.push_back(&(*this)[operand]);
  Array *result =
      op->getNumResults() == 1 ? &(*this)[op->getResult(0)] : nullptr;
  if (isa<BlockIdOp, NumBlocksOp>(op)) {
    (*this)[op->getResult(0)].pack<int64_t>(
        {isa<BlockIdOp>(op) ? block : blocks});
    return success();
  }
  if (auto claim = dyn_cast<AssertOp>(op))
    return llvm::is_contained(operands[0]->unpack<int64_t>(), 0)
               ? fail(op, "failed: " + claim.getMessage())
               : success();
  if (isa<LoadOp, StoreOp, LoadBoxOp, StoreBoxOp, LoadEachOp, StoreEachOp,
          LoadScalarOp, ArriveOp>(op)) {
    std::string fault =
        runGlobalOp(op, operands, result, arguments[operands[0]->integer()]);
    return fault.empty() ? success() : fail(op, fault);
  }
  if (result && (runTileOp(op, operands, *result) ||
                 runElementwise(op, operands, *result)))
    return success();
  return fail(op, "cannot run on the CPU");
}

} // namespace

LogicalResult interpret(func::FuncOp function, int64_t blocks,
                        ArrayRef<exec::Argument> arguments) {
  if (failed(check(function)))
    return failure();
  if (arguments.size() != function.getNumArguments())
    return function.emitError()
           << "takes " << function.getNumArguments() << " arguments, but "
           << arguments.size() << " were given";
  Interpreter interpreter(function, blocks, arguments);
  for (int64_t block = 0; block < blocks; ++block)
    if (failed(interpreter.runBlock(block)))
      return failure();
  return success();
}

} // namespace tilewright::cpu
