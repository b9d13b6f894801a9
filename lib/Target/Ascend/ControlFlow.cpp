//===- ControlFlow.cpp - Loops, branches and what they carry --------------===//
//
// Each carried value is one C++ variable, assigned only where a region ends. A
// handle is copied with its valid shape, so `set_validshape` on the copy leaves
// the original alone.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

bool isView(Type type) { return isa<TensorViewType, PartitionViewType>(type); }

/// ND and DN follow from the strides, but these must be known.
std::optional<ViewLayout> boxedLayout(const View &view) {
  return view.layout > ViewLayout::DN ? view.layout : std::nullopt;
}

} // namespace

void Lowering::bind(Value value, const std::string &name, Value model) {
  Type type = value.getType();
  if (isView(type)) {
    View view = unpackView(name, type);
    view.layout = model ? boxedLayout(views[model]) : std::nullopt;
    views[value] = std::move(view);
    return;
  }
  values[value] = name;
  if (auto tile = dyn_cast<TileBufType>(type)) {
    TileObject object = model ? tiles[model] : asParameter(tile);
    object.address.reset();
    tiles[value] = std::move(object);
  }
}

std::string Lowering::variableType(Value value) {
  return isa<TileBufType>(value.getType()) ? tileAlias(value)
                                           : typeName(value.getType());
}

/// Without `to`, the variable is a function's, of which only the type is known.
Expr Lowering::passed(Value from, Value to) {
  if (isView(from.getType())) {
    if (boxedLayout(views[from]) !=
        (to ? views.lookup(to).layout : std::nullopt))
      fail() << "passes on a view whose layout the receiver cannot know";
    return packView(from, from.getType());
  }
  if (auto tile = dyn_cast<TileBufType>(from.getType())) {
    TileSpec given = tiles[from].spec;
    TileSpec wanted = to ? tiles[to].spec : asParameter(tile).spec;
    if (given != wanted)
      fail() << "passes on a tile with the strides of " << given.rows << "x"
             << given.cols << " in place of one with those of " << wanted.rows
             << "x" << wanted.cols << "; copy the subview to a tile of its own";
  }
  return expr(from);
}

SmallVector<Variable> Lowering::declareVariables(ValueRange held,
                                                 ValueRange models,
                                                 bool initialise) {
  SmallVector<Variable> variables;
  for (auto [index, value] : llvm::enumerate(held)) {
    Value model = models.empty() ? Value() : models[index];
    std::string name = nameFor(value, "var");
    bind(value, name, model);
    line(variableType(value) + " " + name +
         (initialise ? " = " + passed(model, value).text : "") + ";");
    variables.push_back({value, std::move(name)});
  }
  return variables;
}

/// All at once: a value that reads an earlier target is saved first.
void Lowering::assign(ArrayRef<Variable> variables, ValueRange from) {
  SmallVector<std::pair<StringRef, std::string>> assignments;
  for (auto [variable, value] : llvm::zip(variables, from)) {
    if (hasFailed)
      return;
    std::string text = passed(value, variable.value).text;
    if (text == variable.name)
      continue;
    if (llvm::any_of(assignments, [&](const auto &earlier) {
          return StringRef(text).contains(earlier.first);
        })) {
      std::string saved = names.variable("next_" + variable.name);
      line(Twine(variableType(variable.value)) + " " + saved + " = " + text +
           ";");
      text = std::move(saved);
    }
    assignments.emplace_back(variable.name, std::move(text));
  }
  for (const auto &[name, text] : assignments)
    line(name + " = " + text + ";");
}

void Lowering::lowerFor(scf::ForOp op) {
  SmallVector<Variable> carried =
      declareVariables(op.getRegionIterArgs(), op.getInitArgs(), true);
  Value index = op.getInductionVar();
  std::string type = typeName(index.getType());
  std::string counter = op.getUnsignedCmp() ? "u" + type : type;
  if (type == "bool")
    fail() << "cannot count in i1";
  auto bound = [&](Value value) {
    Expr given = expr(value);
    return literal((op.getUnsignedCmp() ? castTo(counter, given) : given)
                       .within(Level::Sum),
                   builder.getType<emitc::OpaqueType>(counter));
  };
  Value first = bound(op.getLowerBound()), end = bound(op.getUpperBound());
  auto loop = emitc::ForOp::create(builder, op.getLoc(), first, end,
                                   bound(op.getStep()));

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  if (!index.use_empty()) {
    std::string name = nameFor(index, "index");
    line("const " + type + " " + name + " = {};", loop.getInductionVar());
    values[index] = std::move(name);
  }
  lowerBlock(*op.getBody());
  assign(carried, op.getYieldedValues());
  for (auto [result, variable] : llvm::zip(op.getResults(), carried))
    bind(result, variable.name, variable.value);
}

void Lowering::lowerIf(scf::IfOp op) {
  emitc::IfOp branch =
      makeIf(expr(op.getCondition()), !op.getElseRegion().empty());
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Variable> results;
  for (auto [from, to] : llvm::zip(op->getRegions(), branch->getRegions())) {
    if (from.empty())
      continue;
    builder.setInsertionPointToStart(&to.front());
    lowerBlock(from.front());
    if (hasFailed)
      return;
    ValueRange yielded = from.front().getTerminator()->getOperands();
    if (results.empty()) {
      // Only now are the results' C++ types known.
      OpBuilder::InsertionGuard inside(builder);
      builder.setInsertionPoint(branch);
      results = declareVariables(op.getResults(), yielded, false);
    }
    assign(results, yielded);
  }
}

/// `do { before; if (!condition) break; after; } while (true);`
void Lowering::lowerWhile(scf::WhileOp op) {
  Location loc = op.getLoc();
  SmallVector<Variable> carried =
      declareVariables(op.getBeforeArguments(), op.getInits(), true);
  auto loop = emitc::DoOp::create(builder, loc);
  OpBuilder::InsertionGuard guard(builder);

  builder.createBlock(&loop.getConditionRegion());
  Type i1 = builder.getI1Type();
  auto always = emitc::ExpressionOp::create(builder, loc, i1, ValueRange());
  emitc::YieldOp::create(builder, loc, always);
  builder.setInsertionPointToStart(&always.createBody());
  emitc::YieldOp::create(
      builder, loc,
      emitc::ConstantOp::create(builder, loc, i1, builder.getBoolAttr(true)));

  builder.createBlock(&loop.getBodyRegion());
  lowerBlock(*op.getBeforeBody());
  if (hasFailed)
    return;
  scf::ConditionOp test = op.getConditionOp();
  SmallVector<Variable> forwarded;
  {
    OpBuilder::InsertionGuard inside(builder);
    builder.setInsertionPoint(loop);
    forwarded = declareVariables(op.getAfterArguments(), test.getArgs(), false);
  }
  assign(forwarded, test.getArgs());
  when(unary("!", expr(test.getCondition())), [&] { line("break;"); });
  lowerBlock(*op.getAfterBody());
  assign(carried, op.getYieldOp().getOperands());
  for (auto [result, variable] : llvm::zip(op.getResults(), forwarded))
    bind(result, variable.name, variable.value);
}

bool Lowering::lowerControlFlow(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    lowerFor(loop);
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    lowerIf(branch);
  } else if (auto general = dyn_cast<scf::WhileOp>(op)) {
    lowerWhile(general);
  } else if (auto invocation = dyn_cast<func::CallOp>(op)) {
    lowerCall(invocation);
  } else if (auto select = dyn_cast<arith::SelectOp>(op);
             select &&
             (isa<TileBufType>(select.getType()) || isView(select.getType()))) {
    std::string name = nameFor(select, "var");
    bind(select, name, select.getTrueValue());
    line(variableType(select) + " " + name + " = " +
         conditional(expr(select.getCondition()),
                     passed(select.getTrueValue(), select),
                     passed(select.getFalseValue(), select))
             .text +
         ";");
  } else {
    return false;
  }
  return true;
}

} // namespace tilewright::ascend
