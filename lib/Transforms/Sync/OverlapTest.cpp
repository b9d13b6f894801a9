//===- OverlapTest.cpp - Tests whether pointer parameters overlap ---------===//

#include "tilewright/Transforms/OverlapTest.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Names.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Sync/PipeProgram.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
namespace {

using namespace arith;
using sync::Extents;

/// The elements of a view whose shape comes from data: more than any memory.
constexpr int64_t kEndless = int64_t(1) << 52;

/// The C++ declares a value that has a name, and so computes it just once.
void name(Value value, const Twine &text) {
  if (Operation *op = value.getDefiningOp(); op && !isa<ConstantOp>(op))
    op->setLoc(NameLoc::get(StringAttr::get(op->getContext(), text)));
}

/// The end of a loop, if `value` is used only where a branch has found it to be
/// less, as the counter of a copy in an unrolled loop is.
Value findLimit(Value value) {
  auto sum = value.getDefiningOp<AddIOp>();
  scf::ForOp loop = sum ? loopCountedBy(sum.getLhs()) : nullptr;
  if (!loop)
    return {};
  for (Operation *user : value.getUsers()) {
    auto test = dyn_cast<CmpIOp>(user);
    if (!test || test.getPredicate() != CmpIPredicate::slt ||
        test.getRhs() != loop.getUpperBound() || !test->hasOneUse())
      continue;
    auto branch = dyn_cast<scf::IfOp>(*test->user_begin());
    if (branch && llvm::all_of(value.getUsers(), [&](Operation *other) {
          return other == test ||
                 branch.getThenRegion().isAncestor(other->getParentRegion());
        }))
      return loop.getUpperBound();
  }
  return {};
}

} // namespace

OverlapTest::OverlapTest(Block *entry, int64_t granule)
    : builder(OpBuilder::atBlockBegin(entry)), loc(builder.getUnknownLoc()),
      extents(Extents::OneCore), granule(granule) {
  copies.map(entry->getArguments(), entry->getArguments());
}

OverlapTest::OverlapTest(Block *entry, const IRMapping &arguments, Value blocks)
    : builder(OpBuilder::atBlockBegin(entry)), loc(builder.getUnknownLoc()),
      extents(Extents::WholeLaunch), blocks(blocks), copies(arguments) {}

Value OverlapTest::constant(int64_t value) {
  Value &known = constants[value];
  if (!known)
    known = ConstantIndexOp::create(builder, loc, value);
  return known;
}

template <typename Op>
Value OverlapTest::compute(Value a, Value b) {
  Value &known = computed[{TypeID::get<Op>(), a, b}];
  if (known)
    return known;
  known = builder.createOrFold<Op>(loc, a, b);
  if (auto folded = known.getDefiningOp<ConstantIndexOp>())
    known = constant(folded.value());
  return known;
}

Value OverlapTest::asIndex(Value value) {
  if (isa<pto::PtrType>(value.getType()))
    value = pto::PtrToIntOp::create(builder, loc, builder.getI64Type(), value);
  return value.getType().isIndex() ? value
                                   : builder.createOrFold<IndexCastOp>(
                                         loc, builder.getIndexType(), value);
}

Value OverlapTest::copy(Value value) {
  if (Value known = copies.lookupOrNull(value))
    return known;
  if (blocks && pto::getIdentity(value))
    return value.getType().isIndex()
               ? blocks
               : IndexCastOp::create(builder, loc, value.getType(), blocks);
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    copies.map(operand, copy(operand));
  Operation *clone = builder.clone(*op, copies);
  clone->setLoc(loc);
  return clone->getResult(0);
}

OverlapTest::Bounds OverlapTest::boundsOf(Value value) {
  if (auto found = bounds.find(value); found != bounds.end())
    return found->second;
  Bounds own = deduceBounds(value);
  if (Value limit = findLimit(value);
      limit && extents.knowledgeOf(limit) != Extents::Unknown)
    own.high = compute<MinSIOp>(
        own.high, compute<SubIOp>(boundsOf(limit).high, constant(1)));
  return bounds[value] = own;
}

OverlapTest::Bounds OverlapTest::deduceBounds(Value value) {
  if (extents.knowledgeOf(value) == Extents::Fixed) {
    std::optional<int64_t> number = constantOf(value);
    Value fixed = number ? constant(*number) : asIndex(copy(value));
    return {fixed, fixed};
  }
  Value zero = constant(0), one = constant(1);
  if (std::optional<pto::Identity> identity = pto::getIdentity(value)) {
    Value count = identity == pto::Identity::Block
                      ? blocks
                      : constant(hw::kVectorCoresPerCube);
    return identity == pto::Identity::SubBlocks
               ? Bounds{one, count}
               : Bounds{zero, compute<SubIOp>(count, one)};
  }
  if (scf::ForOp loop = loopCountedBy(value))
    return {boundsOf(loop.getLowerBound()).low,
            compute<SubIOp>(boundsOf(loop.getUpperBound()).high, one)};
  Operation *op = value.getDefiningOp();
  Bounds a = boundsOf(op->getOperand(0));
  if (op->getNumOperands() == 1)
    return a;
  Bounds b = boundsOf(op->getOperand(1));
  return llvm::TypeSwitch<Operation *, Bounds>(op)
      .Case<AddIOp, MinSIOp, MaxSIOp, DivSIOp, DivUIOp, CeilDivSIOp,
            FloorDivSIOp>([&](auto growing) {
        using Op = decltype(growing);
        return Bounds{compute<Op>(a.low, b.low), compute<Op>(a.high, b.high)};
      })
      .Case([&](SubIOp) {
        return Bounds{compute<SubIOp>(a.low, b.high),
                      compute<SubIOp>(a.high, b.low)};
      })
      .Case([&](MulIOp) {
        Bounds product = {compute<MulIOp>(a.low, b.low),
                          compute<MulIOp>(a.high, b.high)};
        if ((b.low == b.high && constantOf(b.low) >= 0) ||
            (a.low == a.high && constantOf(a.low) >= 0))
          return product;
        for (Value corner :
             {product.low, product.high, compute<MulIOp>(a.low, b.high),
              compute<MulIOp>(a.high, b.low)})
          product = {compute<MinSIOp>(product.low, corner),
                     compute<MaxSIOp>(product.high, corner)};
        return product;
      })
      .Default([&](Operation *remainder) {
        return Bounds{isa<RemUIOp>(remainder) ? zero
                                              : compute<MinSIOp>(a.low, zero),
                      compute<SubIOp>(b.high, one)};
      });
}

OverlapTest::Bounds OverlapTest::elementsOf(const sync::Span &span) {
  Bounds elements = {constant(0), constant(0)};
  for (Value offset : span.offsets) {
    Bounds own = boundsOf(offset);
    elements = {compute<AddIOp>(elements.low, own.low),
                compute<AddIOp>(elements.high, own.high)};
  }
  auto view = cast_if_present<pto::MakeTensorViewOp>(span.view);
  if (!view)
    return elements;
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides())) {
    if (extents.knowledgeOf(extent) == Extents::Unknown ||
        extents.knowledgeOf(stride) == Extents::Unknown)
      return {elements.low, constant(kEndless)};
    Value last = compute<SubIOp>(boundsOf(extent).high, constant(1));
    elements.high = compute<AddIOp>(
        compute<MulIOp>(last, boundsOf(stride).high), elements.high);
  }
  return elements;
}

std::optional<OverlapTest::Bounds>
OverlapTest::addressesOf(BlockArgument parameter) {
  auto [entry, isNew] = addresses.try_emplace(parameter);
  if (!isNew)
    return entry->second;
  std::optional<SmallVector<sync::Span, 1>> spans = extents.spansOf(parameter);
  if (!spans || spans->empty())
    return entry->second = spans ? std::optional(Bounds()) : std::nullopt;
  Bounds hull = elementsOf(spans->front());
  for (const sync::Span &span : llvm::drop_begin(*spans)) {
    Bounds own = elementsOf(span);
    hull = {compute<MinSIOp>(hull.low, own.low),
            compute<MaxSIOp>(hull.high, own.high)};
  }
  Value base = asIndex(copy(parameter));
  Value size =
      constant(pto::elementBytes(pto::elementTypeOf(parameter.getType())));
  auto addressOf = [&](Value element) {
    return compute<AddIOp>(base, compute<MulIOp>(element, size));
  };
  Bounds own = {compute<AndIOp>(addressOf(hull.low), constant(-granule)),
                addressOf(compute<AddIOp>(hull.high, constant(1)))};
  std::string stem = sourceName(parameter).empty()
                         ? "arg" + std::to_string(parameter.getArgNumber())
                         : sourceName(parameter).str();
  name(own.low, stem + "_begin");
  name(own.high, stem + "_end");
  return entry->second = own;
}

void OverlapTest::add(BlockArgument first, BlockArgument second) {
  std::optional<Bounds> a = addressesOf(first), b = addressesOf(second);
  if ((a && !a->low) || (b && !b->low))
    return;
  auto less = [&](Value x, Value y) -> Value {
    return CmpIOp::create(builder, loc, CmpIPredicate::slt, x, y);
  };
  Value overlap;
  if (a && b) {
    Value startsFirst = less(a->low, b->high);
    overlap = AndIOp::create(builder, loc, startsFirst, less(b->low, a->high));
  } else {
    overlap = ConstantIntOp::create(builder, loc, 1, 1);
  }
  result = result ? builder.createOrFold<OrIOp>(loc, result, overlap) : overlap;
}

Value OverlapTest::finish() {
  if (!result)
    result = ConstantIntOp::create(builder, loc, 0, 1);
  name(result, "overlap");
  // Folding leaves constants and partial sums that nothing uses.
  auto added = llvm::make_range(builder.getInsertionBlock()->begin(),
                                builder.getInsertionPoint());
  SmallVector<Operation *> ops(llvm::make_pointer_range(added));
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty() && op != result.getDefiningOp())
      op->erase();
  return result;
}

void dropOverlapGuards(Operation *root) {
  llvm::SetVector<Operation *> unused;
  root->walk([&](scf::IfOp branch) {
    if (branch->hasAttr(sync::kIfOverlapAttrName) && branch->use_empty())
      unused.insert(branch);
  });
  while (!unused.empty()) {
    Operation *op = unused.pop_back_val();
    SmallVector<Value, 2> operands(op->getOperands());
    op->erase();
    for (Value operand : operands)
      if (Operation *source = operand.getDefiningOp();
          source && isOpTriviallyDead(source))
        unused.insert(source);
  }
}

} // namespace tilewright
