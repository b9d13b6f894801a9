//===- Moves.cpp - Copies between on-chip tiles ---------------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/LocalMoves.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// A move as the library is to do it, which may be with another routine.
class Move {
public:
  Move(Lowering &to, const LocalMove &given)
      : to(to), given(given), kind(given.kind), src(to.view(given.src)),
        dst(to.view(given.dst)), row(given.row), col(given.col),
        mode(given.mode) {}

  void write() {
    if (given.from() == AddressSpace::Vec)
      fromVector();
    else if (given.from() == AddressSpace::Mat)
      fromMat();
    else
      fromAccumulator();
  }

private:
  /// The library walks rows, whatever the layout.
  void transpose() {
    src = src.transposed();
    dst = dst.transposed();
    std::swap(row, col);
  }

  /// The routines within `vec` know few types, but only move bits.
  void retype(Type element) {
    int64_t from = elementBytes(src.spec.elementType),
            bytes = elementBytes(element);
    col = from >= bytes ? col * (from / bytes) : col / (bytes / from);
    src = src.as(element);
    dst = dst.as(element);
  }

  /// Makes the larger tile start at the part.
  void shift(TileView &larger) {
    Value handle = larger.handle;
    larger.offset = to.expr(byteOffset(
        tileType(handle), to.tile(handle).geometry, given.row, given.col));
    row = col = 0;
  }

  void fromVector() {
    if (kind == LocalMove::Copy)
      src = src.withValid(dst.rows, dst.cols);
    if (src.spec.boxLayout != dst.spec.boxLayout)
      return makeBoxes();
    if (given.to() == AddressSpace::Mat && kind != LocalMove::Insert) {
      // Only this routine knows the pitches of both tiles.
      shift(src);
      src = src.withValid(dst.rows, dst.cols);
      kind = LocalMove::Insert;
    }
    if (!runsAlongRows(dst.spec) && given.to() == AddressSpace::Vec)
      transpose();
    if (kind == LocalMove::Copy)
      chooseForCopy();
    if (Type element = movableType(); element && src.isRowMajor())
      retype(element);
    // a5 would count its repeats down from 0.
    const TileView &part = kind == LocalMove::Insert ? src : dst;
    to.when(!to.isA5() || kind == LocalMove::Copy || !part.isEmpty(),
            [&] { call(); });
  }

  /// `TMOV` moves no boxes. On a3 it takes tiles of one shape only, and rounds
  /// each row up to 32 bytes, which a window's neighbours would suffer from.
  void chooseForCopy() {
    if (!dst.isRowMajor()) {
      kind =
          fitsIn(dst.spec, src.spec) ? LocalMove::Extract : LocalMove::Insert;
      return;
    }
    if (to.isA5())
      return;
    src.spec.rows = dst.spec.rows;
    int64_t block =
        hw::tileAlignment(hw::Space::Vec) / elementBytes(dst.spec.elementType);
    if (src.spec.cols != dst.spec.cols ||
        (getStorage(given.dst).isWindow && !(dst.cols % block).is(0)))
      kind = src.spec.cols >= dst.spec.cols ? LocalMove::Extract
                                            : LocalMove::Insert;
  }

  /// Null if the elements' own type will do.
  Type movableType() const {
    Type type = src.spec.elementType;
    Builder builder(type.getContext());
    if (isPacked(type))
      return builder.getI8Type();
    if (kind == LocalMove::Copy || given.isOneElement())
      return elementBytes(type) == 8 && kind != LocalMove::Copy
                 ? builder.getI32Type()
                 : Type();
    if (elementBytes(type) == 8 || (to.isA5() && type.isUnsignedInteger(32)))
      return builder.getI32Type();
    if (to.isA5())
      return type.isInteger(16)          ? Type(builder.getF16Type())
             : type.isUnsignedInteger(8) ? builder.getI8Type()
                                         : Type();
    // a3 moves bytes only if their type states an even number of them.
    int64_t cols = (kind == LocalMove::Insert ? src : dst).spec.validCols;
    return elementBytes(type) == 1 && cols % 2 != 0 ? builder.getF16Type()
                                                    : Type();
  }

  /// The routine writes at the pitch of the valid rows, but all that reads the
  /// boxes goes by the tile's.
  void makeBoxes() {
    int64_t pitch = dst.spec.rows / kBoxRows * kBoxRows;
    if (runsAlongRows(dst.spec) && pitch > 0 &&
        !(roundedUp(dst.rows, kBoxRows) == pitch).isCertain()) {
      dst = dst.withValid(pitch, dst.cols);
      src = src.withValid(pitch, dst.cols);
    }
    to.when(!dst.isEmpty(), [&] { call(); });
  }

  void fromMat() {
    if (holdsScales(dst.spec))
      roundGroups();
    if (dst.spec.boxLayout == BoxLayout::None) {
      // Only `TMOV` fills the tables.
      shift(src);
      src.spec.rows = dst.spec.rows;
      src.spec.cols = dst.spec.cols;
      kind = LocalMove::Copy;
    } else if (src.spec.rows != dst.spec.rows ||
               src.spec.cols != dst.spec.cols) {
      kind = LocalMove::Extract;
    }
    if (kind == LocalMove::Copy)
      src = src.withValid(dst.rows, dst.cols);
    // The simulator wants the part to be valid in the source.
    else if (!(row + dst.rows <= src.rows && col + dst.cols <= src.cols)
                  .isCertain())
      src = src.withValid(src.spec.rows, src.spec.cols);
    call();
  }

  /// A product finds its scales at the pitch of its K, in pairs of groups.
  void roundGroups() {
    bool areLeft = runsAlongRows(dst.spec);
    Term groups = roundedUp(areLeft ? dst.cols : dst.rows, 2);
    if ((groups == (areLeft ? dst.spec.cols : dst.spec.rows)).isCertain())
      return;
    dst = areLeft ? dst.withValid(dst.rows, groups)
                  : dst.withValid(groups, dst.cols);
    dst.spec.compact = 1;
  }

  void fromAccumulator() {
    if (kind == LocalMove::Copy && !given.splits())
      src = src.withValid(dst.rows, dst.cols);
    bool isWhole = (roundedUp(src.rows, kBoxRows) == src.spec.rows).isCertain();
    if (dst.spec.boxLayout != BoxLayout::None) {
      // The other two routines write all the rows of the source.
      bool spills = kind == LocalMove::Insert ||
                    getStorage(given.dst).isWindow ||
                    dst.spec.rows < src.spec.rows;
      if (kind != LocalMove::Extract && !isWhole && spills)
        extractInstead();
    } else if (kind != LocalMove::Extract && !isWhole &&
               !to.getPitches().isCompact(given.op, given.src)) {
      // They read at the pitch of the valid rows, unless the type states those.
      if (kind == LocalMove::Copy && src.rows.getConstant())
        src = src.withConstants();
      else if (given.splits() || !dst.isRowMajor())
        to.fail() << "expects a constant number of valid rows, or all of them, "
                     "since its accumulator is not packed";
      else
        extractInstead();
    }
    // Without a mode, the routine forgets to clamp, and takes no integers.
    if (kind == LocalMove::Extract && given.to() == AddressSpace::Vec)
      mode = mode.value_or(AccToVecMode::Vec0);
    call();
  }

  void extractInstead() {
    if (kind == LocalMove::Insert) {
      shift(dst);
      dst = dst.withValid(src.rows, src.cols);
    }
    kind = LocalMove::Extract;
  }

  void call() {
    constexpr std::array kRoutines = {"TMOV", "TEXTRACT", "TINSERT"};
    Call call = {kRoutines[kind], {to.object(dst), to.object(src)}};
    if (given.scale)
      call.arguments.push_back(scaleOf(to, given.scale));
    // With a packed scale, wider offsets would fit two overloads.
    for (const Term &offset : {row, col})
      if (kind != LocalMove::Copy)
        call.arguments.push_back(given.scale && !isTile(given.scale)
                                     ? castTo("uint16_t", to.expr(offset))
                                     : to.expr(offset));
    if (isTile(given.scale) && !mode)
      call.callee += "_FP";
    if (mode || given.clamps)
      call.templateArguments = options();
    if (auto insert = dyn_cast<TInsertOp>(given.op);
        insert && insert.getTinsertMode())
      call.templateArguments = {enumerator(
          "TInsertMode", *insert.getTinsertMode(), {"SPLIT2", "SPLIT4"})};
    to.call(call);
  }

  SmallVector<Expr, 0> options() {
    SmallVector<Expr, 0> all = {to.tileAlias(dst), to.tileAlias(src)};
    if (isTile(given.scale))
      all.push_back(to.tileAlias(given.scale));
    if (mode)
      all.push_back(enumerator("AccToVecMode", *mode,
                               {"SingleModeVec0", "SingleModeVec1",
                                "DualModeSplitM", "DualModeSplitN"}));
    all.push_back(enumerator(given.clamps ? ReluMode::Normal : ReluMode::None));
    return all;
  }

  Lowering &to;
  const LocalMove &given;
  LocalMove::Kind kind;
  TileView src, dst;
  Term row, col;
  std::optional<AccToVecMode> mode;
};

void boxExponents(Lowering &to, TMovOp op) {
  Call call = {"TMOV", to.exprs({op.getDst(), op.getSrc(), op.getScale()})};
  if (op.getGrpAxis() == GroupAxis::Axis0)
    call.templateArguments = {integer(0)};
  to.call(call);
}

} // namespace

bool lowerMove(Lowering &to, Operation *op) {
  if (auto copy = dyn_cast<TMovOp>(op); copy && copy.boxesExponents())
    boxExponents(to, copy);
  else if (isa<TMovOp, TExtractOp, TInsertOp>(op))
    Move(to, LocalMove::of(op)).write();
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
