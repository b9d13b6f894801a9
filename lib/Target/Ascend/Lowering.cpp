//===- Lowering.cpp - The walk, values and statements ---------------------===//

#include "Lowering.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The longest expression that is written into another. It also keeps text that
/// is repeated from growing exponentially.
constexpr size_t kMaxInlineLength = 100;

/// Whether an expression is best written where its one user needs it.
bool suitsInlining(Value value) {
  if (!value.hasOneUse())
    return false;
  Operation *user = *value.user_begin();
  // Loops and views evaluate their operands many times, and a compiler may fuse
  // the floating-point ops of one expression.
  return user->getBlock() == value.getParentBlock() &&
         !isa<scf::ForOp, MakeTensorViewOp>(user) &&
         !isa<FloatType>(value.getType());
}

bool isIdentifier(StringRef text) {
  return llvm::all_of(text,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

} // namespace

Lowering::Lowering(func::FuncOp source, FileState &file,
                   const OpBuilder &builder)
    : source(source), file(file), builder(builder), current(source) {}

void Lowering::lowerBlock(Block &block) {
  llvm::SaveAndRestore parent(current);
  for (Operation &op : block) {
    if (hasFailed || op.hasTrait<OpTrait::IsTerminator>())
      return;
    current = &op;
    lower(&op);
  }
}

void Lowering::lower(Operation *op) {
  if (auto section = dyn_cast<SectionOpInterface>(op))
    return lowerSection(section);
  if (auto target = dyn_cast<TargetOpInterface>(op))
    checkGuards(target);
  bool lowered =
      isa<PTODialect>(op->getDialect())
          ? lowerHandle(op) || lowerGlobal(op) || lowerLoadOrStore(*this, op) ||
                lowerMove(*this, op) || lowerReshuffle(*this, op) ||
                lowerSynchronisation(*this, op) || lowerIndexing(*this, op) ||
                lowerFifo(op) || lowerScalarState(*this, op) ||
                lowerCommunication(*this, op) || lowerProduct(*this, op) ||
                lowerQuantisation(*this, op) || lowerCompute(*this, op)
          : lowerControlFlow(op) || lowerArithmetic(op);
  if (!lowered)
    fail() << "cannot be written as C++ for Ascend";
}

InFlightDiagnostic Lowering::fail() {
  InFlightDiagnostic error = emitError(current->getLoc())
                             << "'" << current->getName() << "' op ";
  if (std::exchange(hasFailed, true))
    error.abandon();
  return error;
}

std::string Lowering::typeName(Type type) {
  auto ifScalar = [](Type element, std::string name) {
    return scalarName(element).empty() ? std::string() : std::move(name);
  };
  std::string name =
      llvm::TypeSwitch<Type, std::string>(type)
          .Case([&](PtrType pointer) {
            Type element = pointer.getElementType();
            return ifScalar(element, pointerName(element, pointer.getSpace()));
          })
          .Case([&](TileBufType tile) {
            return ifScalar(tile.getElementType(),
                            tileName(asParameter(tile).spec));
          })
          .Case<TensorViewType, PartitionViewType>([&](auto view) {
            return ifScalar(view.getElementType(), anyViewName(view));
          })
          .Case([&](MemRefType memory) {
            Type element = memory.getElementType();
            auto space =
                dyn_cast_or_null<AddressSpaceAttr>(memory.getMemorySpace());
            return ifScalar(element,
                            pointerName(element, space ? space.getValue()
                                                       : AddressSpace::GM));
          })
          .Case([](VectorType counts) {
            return counts.getShape() == ArrayRef<int64_t>(4) &&
                           counts.getElementType().isInteger(16)
                       ? kMergeCountsName.str()
                       : "";
          })
          .Case([](AsyncSessionType) { return "pto::comm::AsyncSession"; })
          .Case([](AsyncEventType) { return "pto::comm::AsyncEvent"; })
          .Case([](PrefetchContextType) { return "PrefetchAsyncContext"; })
          // The address of its first slot.
          .Case([](MultiTileBufType) { return "int64_t"; })
          .Default([](Type other) { return scalarName(other).str(); });
  if (!name.empty())
    return name;
  fail() << "needs a C++ type for " << type << ", and Ascend has none";
  return "void";
}

std::string Lowering::aliasOf(const TileSpec &spec) {
  for (const auto &[known, name] : aliases)
    if (known == spec)
      return name;
  typeName(spec.elementType);
  if (TileSpec whole = withWholeLines(spec); whole != spec)
    fail() << "has a tile of " << spec.rows << "x" << spec.cols
           << ", but the library's must have whole blocks or boxes, as "
           << whole.rows << "x" << whole.cols << " does";
  return aliases.emplace_back(spec, names.unique(tileNickname(spec))).second;
}

std::string Lowering::nameFor(Value value, StringRef stem) {
  StringRef name = sourceName(value);
  return name.empty() ? names.numbered(stem) : names.variable(name);
}

Expr Lowering::expr(Value value) {
  auto found = values.find(value);
  if (found != values.end())
    return found->second;
  fail() << "cannot take a value of " << value.getType() << " in C++";
  return "0";
}

Expr Lowering::expr(const Term &term) {
  auto both = [&](StringRef sign) {
    return binary(expr(term.getLhs()), sign, expr(term.getRhs()));
  };
  // A constant reads better on the right.
  auto compare = [&](const Term &test, StringRef sign, StringRef mirrored) {
    Expr lhs = expr(test.getLhs()), rhs = expr(test.getRhs());
    return lhs.constant ? binary(rhs, mirrored, lhs) : binary(lhs, sign, rhs);
  };
  switch (term.getKind()) {
  case Term::Constant:
    return integer(*term.getConstant());
  case Term::Scalar:
    return expr(term.getSubject());
  case Term::Valid:
    return term.getKnownValue() && values.contains(term.getKnownValue())
               ? validExtent(term.getKnownValue())
               : readValid(term.getSubject(), term.getDimension());
  case Term::Extent:
    return views[term.getSubject()].shape[term.getDimension()];
  case Term::Stride:
    return views[term.getSubject()].strides[term.getDimension()];
  case Term::Add:
    return both("+");
  case Term::Subtract:
    return both("-");
  case Term::Multiply:
    return both("*");
  case Term::Divide:
    return both("/");
  case Term::Remainder:
    return both("%");
  case Term::Minimum:
    return helper(Helper::Min, "int64_t",
                  {expr(term.getLhs()), expr(term.getRhs())});
  case Term::Equal: {
    // The emitter knows the strides of some views that the IR does not.
    Expr lhs = expr(term.getLhs()), rhs = expr(term.getRhs());
    return lhs.constant && rhs.constant ? integer(lhs.constant == rhs.constant)
                                        : binary(lhs, "==", rhs);
  }
  case Term::Less:
    return compare(term, "<", ">");
  case Term::And:
    return both("&&");
  case Term::Or:
    return both("||");
  case Term::Not:
    if (term.getLhs().getKind() == Term::Equal)
      return compare(term.getLhs(), "!=", "!=");
    if (term.getLhs().getKind() == Term::Less)
      return compare(term.getLhs(), ">=", "<=");
    return unary("!", expr(term.getLhs()));
  }
  llvm_unreachable("unknown kind of term");
}

SmallVector<Expr, 4> Lowering::exprs(ValueRange range) {
  return llvm::map_to_vector<4>(range, [&](Value v) { return expr(v); });
}

Expr Lowering::argument(Value value) {
  return views.contains(value) ? globalTensor(value) : expr(value);
}

void Lowering::define(Value value, Expr expr) {
  if (expr.constant ||
      (sourceName(value).empty() &&
       (isIdentifier(expr.text) ||
        (expr.text.size() <= kMaxInlineLength && suitsInlining(value)))))
    values[value] = std::move(expr);
  else
    declare(value, expr);
}

void Lowering::declare(Value value, const Expr &expr) {
  std::string type = typeName(value.getType()), name = nameFor(value, "val");
  line((type.ends_with('*') ? type : "const " + type) + " " + name + " = " +
       expr.text + ";");
  values[value] = std::move(name);
}

std::string Lowering::declareObject(Value value, ArrayRef<Expr> arguments) {
  std::string name =
      construct(typeName(value.getType()), nameFor(value, "object"), arguments);
  values[value] = name;
  return name;
}

std::string Lowering::construct(StringRef type, std::string name,
                                ArrayRef<Expr> arguments) {
  line(type + " " + (arguments.empty() ? name : callOf(name, arguments).text) +
       ";");
  return name;
}

Expr Lowering::helper(Helper which, StringRef type, ArrayRef<Expr> arguments) {
  file.helpers.set(static_cast<size_t>(which));
  return callOf(helperName(which) + "<" + type + ">", arguments);
}

Value Lowering::literal(const Expr &expr, Type type) {
  return emitc::LiteralOp::create(builder, current->getLoc(), type, expr.text);
}

void Lowering::line(const Twine &text, ValueRange arguments) {
  emitc::VerbatimOp::create(builder, current->getLoc(),
                            builder.getStringAttr(text), arguments);
}

void Lowering::call(const Call &call) {
  auto opaque = [&](ArrayRef<Expr> items) -> ArrayAttr {
    if (items.empty())
      return {};
    return builder.getArrayAttr(
        llvm::map_to_vector<4>(items, [&](const Expr &item) -> Attribute {
          return builder.getAttr<emitc::OpaqueAttr>(item.text);
        }));
  };
  onOwnCore([&] {
    emitc::CallOpaqueOp::create(builder, current->getLoc(), TypeRange(),
                                call.callee, opaque(call.arguments),
                                opaque(call.templateArguments), ValueRange());
  });
}

emitc::IfOp Lowering::makeIf(const Expr &condition, bool withElse) {
  Location loc = current->getLoc();
  auto branch = emitc::IfOp::create(
      builder, loc, literal(condition, builder.getI1Type()), withElse);
  for (Region &region : branch->getRegions())
    if (!region.empty())
      emitc::IfOp::ensureTerminator(region, builder, loc);
  return branch;
}

void Lowering::when(const Expr &condition, function_ref<void()> body) {
  emitc::IfOp branch = makeIf(condition, /*withElse=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&branch.getThenRegion().front());
  body();
}

void Lowering::when(const Term &condition, function_ref<void()> body,
                    function_ref<void()> otherwise) {
  if (condition.getConstant()) {
    if (function_ref<void()> taken = condition.isCertain() ? body : otherwise)
      taken();
    return;
  }
  emitc::IfOp branch = makeIf(expr(condition), bool(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&branch.getThenRegion().front());
  body();
  if (!otherwise)
    return;
  builder.setInsertionPointToStart(&branch.getElseRegion().front());
  otherwise();
}

void Lowering::repeat(const Term &count, StringRef counter,
                      function_ref<void(const Expr &)> body) {
  auto bound = [&](const Expr &given) {
    return literal(given.within(Level::Sum),
                   builder.getType<emitc::OpaqueType>("int64_t"));
  };
  Value first = bound(integer(0)), end = bound(expr(count));
  auto loop = emitc::ForOp::create(builder, current->getLoc(), first, end,
                                   bound(integer(1)));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  std::string name = names.variable(counter);
  line("const int64_t " + name + " = {};", loop.getInductionVar());
  body(name);
}

void Lowering::onSimulator(function_ref<void()> simulated,
                           function_ref<void()> real) {
  line(simulated ? "#if defined(__CPU_SIM)" : "#if !defined(__CPU_SIM)");
  if (simulated) {
    simulated();
    line("#else");
  }
  real();
  line("#endif");
}

void Lowering::checkGuards(TargetOpInterface op) {
  SmallVector<Guard, 0> guards;
  op.getGuards(guards);
  for (const Guard &guard : guards)
    require(guard.holds, guard.what);
}

void Lowering::require(const Term &condition, const Twine &what) {
  if (!condition.isPossible())
    fail() << "expects " << what;
  else if (!condition.isCertain())
    require(expr(condition), what);
}

void Lowering::require(const Expr &condition, const Twine &what) {
  if (condition.constant == 1)
    return;
  file.helpers.set(static_cast<size_t>(Helper::Require));
  line(callOf(helperName(Helper::Require), condition).text + "; // expects " +
       what);
}

} // namespace tilewright::ascend
