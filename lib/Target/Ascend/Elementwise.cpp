//===- Elementwise.cpp - Elementwise ops, broadcasts and conversions ------===//

#include "VectorCalls.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// A vector instruction repeats its work on 8 blocks. a3 keeps the number of
/// repeats, and their distance in blocks, in 8 bits.
constexpr int64_t kBlock = 32, kRepeat = 8 * kBlock, kFieldLimit = 255;

bool isWide(const TileView &view) {
  return pitchOf(view) > kFieldLimit * kBlock;
}

Term rowBytes(const TileView &view) {
  return view.cols * elementBytes(view.spec.elementType);
}

/// Whether the view's type says that its rows have no gaps.
bool isDense(const TileView &view) {
  return view.spec.validCols == view.spec.cols;
}

/// a3's fill takes any static valid width for the pitch.
TileView fillable(const TileView &view) {
  bool misleads = view.spec.rows > 1 && !isDense(view) &&
                  view.spec.validCols != TileSpec::kDynamic;
  return misleads ? view.dynamic() : view;
}

/// a3's routines with one source have a path for strides that do not fit their
/// fields. Unless `dst` has many rows, it leaves out each row's whole repeats.
Term losesRepeats(const TileView &dst, const TileView &src) {
  int64_t rows = std::max(dst.spec.rows, src.spec.rows);
  bool takesPath = !(isDense(dst) && isDense(src)) && rows > 1 &&
                   rows > pitchOf(dst) / kRepeat &&
                   dst.spec.rows <= kRepeat / 2 &&
                   (isWide(dst) || isWide(src) || src.spec.rows > kFieldLimit);
  return takesPath ? rowBytes(dst) >= kRepeat : Term(0);
}

/// The call for an op of `ElementwiseOpInterface`, whose tiles are in `vec`.
class ElementwiseCall {
public:
  ElementwiseCall(Lowering &to, ElementwiseOpInterface op);
  void write();

private:
  TileView operand(Value tile);
  TileView vectorFor(Value tile);
  /// Whether a valid shape in the type of `dst` would select a wrong path.
  bool isMisled();
  bool hasNarrowVector();
  Term needsRows();
  void addScratch(Call &call, Part part, const TileView &result);
  void call(Part part);
  void callInGroups();

  Lowering &to;
  ElementwiseOpInterface op;
  TileView dst;
  /// The tiles that are read at the position of each result.
  SmallVector<TileView, 2> sources;
  std::optional<TileView> vector;
};

ElementwiseCall::ElementwiseCall(Lowering &to, ElementwiseOpInterface op)
    : to(to), op(op), dst(operand(op.getDst())) {
  bool hasVector = op.getBroadcast() != Broadcast::None;
  for (Value input : op.getInputs().drop_back(hasVector))
    if (isTile(input))
      sources.push_back(operand(input));
  if (hasVector)
    vector = vectorFor(op.getInputs().back());
  if (isMisled())
    dst = dst.dynamic();
  else if (!to.isA5() && isa<TExpandSOp, TAndSOp, TOrSOp, TXorSOp>(op))
    dst = fillable(dst);
}

/// a3 has no unsigned arithmetic, but the signed kind gives the same bits.
TileView ElementwiseCall::operand(Value tile) {
  using enum ScalarFunction;
  TileView view =
      op.getBroadcast() == Broadcast::None ? asRows(to, tile) : to.view(tile);
  return !to.isA5() &&
                 llvm::is_contained({Neg, Add, Sub, Mul}, op.getFunction())
             ? asSigned(view)
             : view;
}

TileView ElementwiseCall::vectorFor(Value tile) {
  TileView view = operand(tile);
  if (op.getBroadcast() == Broadcast::PerCol)
    return view.withValid(1, dst.cols);
  view = firstColumn(view).withValid(dst.rows, op.getRepeatedColumns());
  // With static shapes, a3's `TROWEXPAND` reads whole blocks.
  bool isAligned = (getStorage(tile).offset % kBlock).is(0);
  return isAligned || !isa<TRowExpandOp>(op) ? view : view.dynamic();
}

bool ElementwiseCall::isMisled() {
  if (!vector || sources.empty() || !isDense(dst) || dst.spec.rows == 1)
    return false;
  // a5 takes short, dense rows of `dst` to mean that the source is dense too.
  if (op.getBroadcast() == Broadcast::PerRow)
    return to.isA5() && pitchOf(dst) < kRepeat &&
           pitchOf(sources[0]) != pitchOf(dst);
  // a3 repeats one instruction over dense rows, however many and long they are.
  return !to.isA5() &&
         (dst.spec.rows > kFieldLimit || isWide(dst) || isWide(sources[0]));
}

/// The routines repeat a whole block of a row-major vector. To repeat only its
/// first element, each row is passed as a column by itself.
bool ElementwiseCall::hasNarrowVector() {
  return op.getBroadcast() == Broadcast::PerRow && !sources.empty() &&
         vector->isRowMajor() && op.getRepeatedColumns() == 1;
}

Term ElementwiseCall::needsRows() {
  if (hasNarrowVector())
    return 1;
  // The routines take the rows of a row-major vector to be one block apart.
  if (vector)
    return op.getRepeatedColumns() > 1 && pitchOf(*vector) != kBlock
               ? dst.rows > 1
               : Term(0);
  if (to.isA5() || sources.empty())
    return 0;
  // The repeats of one row are counted in 8 bits.
  Term wraps =
      dst.spec.rows > 1 ? rowBytes(dst) > kFieldLimit * kRepeat : Term(0);
  return sources.size() == 1 ? wraps || losesRepeats(dst, sources[0]) : wraps;
}

void ElementwiseCall::addScratch(Call &call, Part part,
                                 const TileView &result) {
  auto user = dyn_cast<ScratchOpInterface>(*op);
  if (!user || vector) {
    // These routines have forms with `tmp` and without.
    for (Value tmp :
         op->getOperands().drop_front(op.getInputs().size()).drop_back())
      call.arguments.push_back(to.expr(tmp));
    return;
  }
  Expr tmp;
  if (!user.getNeededScratch() || op.getFunction() == ScalarFunction::Rem)
    tmp = scratchOr(to, user, call.arguments.front());
  else if (isa<TPReluOp>(op))
    tmp = to.object(scratchRows(to, user));
  else // The first step covers the valid region of `tmp`, not that of `dst`.
    tmp = to.object(fillable(part(scratchRows(to, user)).like(result)));
  call.arguments.push_back(tmp);
}

void ElementwiseCall::call(Part part) {
  Call call = instruction(to, op);
  TileView result = part(dst);
  call.arguments = {to.object(result)};
  const TileView *source = sources.begin();
  // The simulator wants these routines' tiles to be spelt alike.
  bool isStrict = isa<TAbsOp, TAddOp, TSqrtOp, TRsqrtOp>(op);
  for (Value input : op.getInputs().drop_back(vector.has_value())) {
    if (!isTile(input)) {
      call.arguments.push_back(scalarAs(to, input, dst.spec.elementType));
      continue;
    }
    TileView view = part(*source++);
    call.arguments.push_back(
        to.object(isStrict ? view.like(result) : matching(view, result)));
  }
  if (vector)
    call.arguments.push_back(
        to.object(hasNarrowVector() ? firstColumn(part(*vector).transposed())
                                    : part(*vector)));
  addScratch(call, part, result);

  // a3 negates the scalar of `TSUBS` as an f32, which rounds large integers.
  constexpr int64_t kExact = 1 << 24;
  if (isa<TSubSOp>(op) && !to.isA5() && dst.spec.elementType.isInteger(32))
    if (std::optional<int64_t> known = constantOf(op.getInputs().back());
        !known || *known < -kExact || *known > kExact) {
      call.callee = "TADDS";
      Expr &scalar = call.arguments.back();
      scalar = castTo("int32_t", unary("-", castTo("uint32_t", scalar)));
    }

  if (!isa<TRemSOp, TXorSOp>(op) ||
      call.arguments.back().text == call.arguments.front().text)
    return to.call(call);
  // The simulator wants a `tmp` of the type of `dst`, and leaves it alone.
  Call simulated = call;
  simulated.arguments.back() = simulated.arguments.front();
  to.onSimulator([&] { to.call(simulated); }, [&] { to.call(call); });
}

/// a3 spreads a long col-major vector in groups of 240 rows. It rounds a last
/// group that is nearly full up to a whole one, so that group gets its own
/// call.
void ElementwiseCall::callInGroups() {
  constexpr int64_t kGroup = 240, kNearlyFull = 233;
  Term head = dst.rows / kGroup * kGroup, rest = dst.rows % kGroup;
  to.when(
      dst.rows > kFieldLimit && rest >= kNearlyFull,
      [&] {
        call([&](const TileView &view) {
          return view.withValid(head, view.cols);
        });
        to.call({"pipe_barrier", {"PIPE_V"}});
        call([&](const TileView &view) {
          TileView last = view.withValid(rest, view.cols);
          last.offset = to.expr(head * pitchOf(view));
          return last;
        });
      },
      [&] { call([](const TileView &view) { return view; }); });
}

void ElementwiseCall::write() {
  if (!to.isA5() && vector && !sources.empty() && !vector->isRowMajor())
    return callInGroups();
  auto byRowsIf = [&](const Term &condition) {
    callByRowsIf(to, condition, dst.rows, [&](Part part) { call(part); });
  };
  auto hasOtherType = [&](const TileView &source) {
    return source.like(dst).spec != dst.spec;
  };
  // The simulator's routines take one type, which only single rows can share.
  if (isa<TAbsOp, TAddOp>(op) && llvm::any_of(sources, hasOtherType))
    return to.onSimulator([&] { byRowsIf(1); }, [&] { byRowsIf(needsRows()); });
  byRowsIf(needsRows());
}

void lowerFillOfMat(Lowering &to, TExpandSOp op) {
  to.call(
      {"TEXPANDS",
       {to.expr(op.getDst()),
        scalarAs(to, op.getScalar(), tileType(op.getDst()).getElementType())}});
}

void lowerAxpy(Lowering &to, TAxpyOp op) {
  TileView dst = asRows(to, op.getDst()), src = asRows(to, op.getSrc());
  callByRowsIf(to, to.isA5() ? Term(0) : losesRepeats(dst, src), dst.rows,
               [&](Part part) {
                 to.call({"TAXPY",
                          {to.object(part(dst)),
                           to.object(matching(part(src), part(dst))),
                           to.expr(op.getScalar())}});
               });
}

void lowerConvert(Lowering &to, TCvtOp op) {
  bool countsPairs = isPacked(tileType(op.getSrc()).getElementType()) ||
                     isPacked(tileType(op.getDst()).getElementType());
  TileView src = asRows(to, op.getSrc());
  TileView dst = countsPairs ? to.view(op.getDst()) : asRows(to, op.getDst());
  src = countsPairs ? src.withValid(dst.rows, src.cols) : matching(src, dst);
  // With a `tmp`, a3 stops saturating the pairs that have no use for one.
  Value tmp = op.getNeededScratch() ? op.getTmp() : Value();
  Term byRows = op.goesByLines();
  callByRowsIf(to, byRows, dst.rows, [&](Part part) {
    Call without = {
        "TCVT",
        {to.object(part(dst)), to.object(part(src)),
         enumerator("RoundMode", op.getRmode().value_or(RoundMode::Rint),
                    {"CAST_NONE", "CAST_RINT", "CAST_ROUND", "CAST_FLOOR",
                     "CAST_CEIL", "CAST_TRUNC", "CAST_ODD", "CAST_RINT"}),
         enumerator("SaturationMode", op.saturates(), {"OFF", "ON"})}};
    Call with = without;
    with.arguments.insert(&with.arguments[2], scratchOr(to, op, {}));
    callWithOptionalScratch(to, tmp, without, with);
    // The next row reuses `tmp`, and in place it overwrites this row's source.
    if (!part(dst).offset.is(0))
      to.call({"pipe_barrier", {"PIPE_V"}});
  });
}

} // namespace

bool lowerElementwise(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ElementwiseOpInterface each) {
        if (tileType(each.getDst()).getSpace() == AddressSpace::Mat)
          lowerFillOfMat(to, cast<TExpandSOp>(op));
        else
          ElementwiseCall(to, each).write();
      })
      .Case([&](TAxpyOp axpy) { lowerAxpy(to, axpy); })
      .Case([&](TCvtOp convert) { lowerConvert(to, convert); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
