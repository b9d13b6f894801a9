//===- Variables.cpp - Turns mutable state into SSA values ----------------===//

#include "Variables.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::raising {

Variables::Variables(OpBuilder &builder, Location loc)
    : builder(builder), loc(loc) {
  open.push_back(allScopes.emplace_back(std::make_unique<Scope>()).get());
}

Variables::~Variables() {
  // After a failure, half-built regions still refer to each other.
  for (const std::unique_ptr<Scope> &scope : allScopes)
    if (scope->block)
      scope->block->dropAllDefinedValueUses();
  placeholders.dropAllDefinedValueUses();
}

Variable Variables::declare(Type type) {
  types.push_back(type);
  return types.size() - 1;
}

Value Variables::undefined(Type type) {
  if (isa<RankedTensorType>(type))
    return tile::UndefOp::create(builder, loc, type);
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value Variables::placeholder(Type type) {
  auto aside = OpBuilder(builder.getContext());
  aside.setInsertionPointToEnd(&placeholders);
  return UnrealizedConversionCastOp::create(aside, loc, type, ValueRange())
      .getResult(0);
}

Value Variables::read(Variable variable) {
  for (Scope *scope : llvm::reverse(open)) {
    if (Value value = scope->written.lookup(variable))
      return value;
    if (scope->isLoop) {
      Value &value = scope->onEntry[variable];
      return value ? value : value = placeholder(types[variable]);
    }
  }
  return undefined(types[variable]);
}

void Variables::write(Variable variable, Value value) {
  open.back()->written[variable] = value;
}

SmallVector<Value> Variables::readAll(ArrayRef<Variable> variables) {
  return llvm::map_to_vector(variables, [&](Variable v) { return read(v); });
}

void Variables::writeAll(ArrayRef<Variable> variables, ValueRange values) {
  for (auto [variable, value] : llvm::zip(variables, values))
    write(variable, value);
}

Variables::Scope *Variables::capture(bool isLoop, Body body) {
  Scope *scope = allScopes.emplace_back(std::make_unique<Scope>()).get();
  scope->isLoop = isLoop;
  scope->block = std::make_unique<Block>();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(scope->block.get());
  open.push_back(scope);
  LogicalResult result = body();
  open.pop_back();
  return succeeded(result) ? scope : nullptr;
}

SmallVector<Variable> Variables::writtenIn(ArrayRef<Scope *> scopes) {
  llvm::SetVector<Variable, SmallVector<Variable>> variables;
  for (Scope *scope : scopes)
    variables.insert_range(llvm::make_first_range(scope->written));
  return variables.takeVector();
}

SmallVector<Value> Variables::finalValues(Scope &scope,
                                          ArrayRef<Variable> variables) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(scope.block.get());
  open.push_back(&scope);
  SmallVector<Value> values = readAll(variables);
  open.pop_back();
  return values;
}

void Variables::install(Scope &scope, Block *block,
                        ArrayRef<Variable> variables, ValueRange values) {
  block->clear();
  block->getOperations().splice(block->end(), scope.block->getOperations());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(block->getParentOp());
  for (auto [variable, stand] : scope.onEntry) {
    size_t position = llvm::find(variables, variable) - variables.begin();
    stand.replaceAllUsesWith(position < variables.size() ? values[position]
                                                         : read(variable));
  }
}

LogicalResult Variables::buildIf(Location loc, Value condition, Body then,
                                 Body otherwise) {
  Scope *first = capture(false, then);
  Scope *second = first ? capture(false, otherwise) : nullptr;
  if (!second)
    return failure();
  SmallVector<Variable> changed = writtenIn({first, second});
  auto branch = scf::IfOp::create(
      builder, loc,
      llvm::map_to_vector(changed, [&](Variable v) { return types[v]; }),
      condition, /*withElseRegion=*/true);
  for (auto [scope, block] : {std::pair(first, branch.thenBlock()),
                              std::pair(second, branch.elseBlock())}) {
    OpBuilder end(builder.getContext());
    SmallVector<Value> results = finalValues(*scope, changed);
    end.setInsertionPointToEnd(scope->block.get());
    scf::YieldOp::create(end, loc, results);
    install(*scope, block, {}, {});
  }
  writeAll(changed, branch.getResults());
  return success();
}

LogicalResult Variables::buildFor(Location loc, Value lower, Value upper,
                                  Value step,
                                  function_ref<LogicalResult(Value)> body) {
  Value index = placeholder(lower.getType());
  Scope *scope = capture(true, [&] { return body(index); });
  if (!scope)
    return failure();
  SmallVector<Variable> carried = writtenIn(scope);
  OpBuilder end(builder.getContext());
  end.setInsertionPointToEnd(scope->block.get());
  scf::YieldOp::create(end, loc, finalValues(*scope, carried));
  auto loop =
      scf::ForOp::create(builder, loc, lower, upper, step, readAll(carried));
  install(*scope, loop.getBody(), carried, loop.getRegionIterArgs());
  index.replaceAllUsesWith(loop.getInductionVar());
  writeAll(carried, loop.getResults());
  return success();
}

LogicalResult Variables::buildWhile(Location loc, function_ref<Value()> test,
                                    Body body) {
  Value condition;
  Scope *before = capture(true, [&] {
    condition = test();
    return success(condition);
  });
  Scope *after = before ? capture(true, body) : nullptr;
  if (!after)
    return failure();
  SmallVector<Variable> carried = writtenIn({before, after});
  OpBuilder end(builder.getContext());
  end.setInsertionPointToEnd(before->block.get());
  scf::ConditionOp::create(end, loc, condition, finalValues(*before, carried));
  end.setInsertionPointToEnd(after->block.get());
  scf::YieldOp::create(end, loc, finalValues(*after, carried));

  SmallVector<Value> initial = readAll(carried);
  auto loop = scf::WhileOp::create(builder, loc, TypeRange(ValueRange(initial)),
                                   initial, nullptr, nullptr);
  install(*before, loop.getBeforeBody(), carried, loop.getBeforeArguments());
  install(*after, loop.getAfterBody(), carried, loop.getAfterArguments());
  writeAll(carried, loop.getResults());
  return success();
}

} // namespace tilewright::raising
