//===- Transfers.cpp - Moves between global memory and a tile -------------===//

#include "tilewright/Dialect/PTO/Transfers.h"
#include "Accumulators.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/FlagOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::pto {
namespace {

using enum AddressSpace;
using enum ViewLayout;

/// The largest number in a field of 16 bits, and of 12.
constexpr int64_t kMax16 = 65535, kMax12 = 4095;
constexpr int64_t kMaxAccumulatorRows = 8192;

/// The layout that the op, or else the view, states.
std::optional<ViewLayout> statedLayout(Operation *op, Value view) {
  if (auto own = op->getAttrOfType<ViewLayoutAttr>("layout"))
    return own.getValue();
  auto part = view.getDefiningOp<PartitionViewOp>();
  auto whole =
      part ? part.getSource().getDefiningOp<MakeTensorViewOp>() : nullptr;
  return whole ? whole.getLayout() : std::nullopt;
}

/// Whether the view's last two dimensions are one box of the tile's, and those
/// before them count boxes.
bool holdsBoxes(const Transfer &transfer, const TileSpec &tile) {
  size_t rank = transfer.shape.size();
  return isNZ(tile) && rank >= 4 && transfer.shape[rank - 2].is(kBoxRows) &&
         transfer.shape[rank - 1].is(elementsPerBlock(tile.elementType)) &&
         transfer.strides[rank - 2].is(elementsPerBlock(tile.elementType)) &&
         elementsPerBlock(tile.elementType) < tile.cols &&
         !llvm::all_of(
             ArrayRef(transfer.shape).drop_back(3),
             [](const Term &extent) { return extent.is(1); });
}

/// The last dimension gives the columns, and all others the rows. Of those,
/// this drops the ones of extent 1, and joins neighbours that one stride spans.
void squeeze(Transfer &transfer, const TileSpec &tile) {
  auto &shape = transfer.shape, &strides = transfer.strides;
  if (shape.size() == 1) {
    // The stride of an added dimension is never multiplied by more than zero.
    Term span = shape[0] * strides[0];
    size_t added = tile.cols == 1;
    shape.insert(shape.begin() + added, 1);
    strides.insert(strides.begin() + added, span.getConstant() ? span : 1);
  }
  for (size_t inner = shape.size() - 2; inner > 0; --inner) {
    size_t outer = inner - 1;
    bool areJoined =
        (strides[outer] == shape[inner] * strides[inner]).isCertain();
    if (!shape[outer].is(1) && !shape[inner].is(1) && !areJoined)
      continue;
    if (shape[outer].is(1) || !shape[inner].is(1))
      strides[outer] = strides[inner];
    shape[outer] = shape[outer] * shape[inner];
    shape.erase(shape.begin() + inner);
    strides.erase(strides.begin() + inner);
  }
}

/// The library moves a tile to and from the layout that is like its own. a5
/// can also turn columns into the boxes of an NZ tile.
ViewLayout plainLayout(const Transfer &transfer, const TileSpec &tile,
                       std::optional<ViewLayout> stated) {
  if (!runsAlongRows(tile))
    return DN;
  const Term &down = transfer.strides.end()[-2],
             &along = transfer.strides.back();
  bool mayTurn = !isA3(transfer.op) && tile.space == Mat && isNZ(tile) &&
                 isa<TLoadOp>(transfer.op) && !isPacked(tile.elementType);
  return mayTurn && !along.is(1) && !transfer.shape.back().is(1) &&
                 (down.is(1) || stated == DN)
             ? DN
             : ND;
}

/// The routines take the number of lines from the view, and their length from
/// the tile. Neither may reach beyond the other.
void fitToTile(Transfer &transfer, TileBufType type) {
  auto [rowsPacked, colsPacked] = type.getPacking();
  if (transfer.layout == ND)
    transfer.rows = minimum(transfer.rows, transfer.shape[0] * rowsPacked);
  else
    transfer.cols = minimum(transfer.cols, transfer.shape[1] * colsPacked);
  transfer.shape = {roundedUp(transfer.rows, rowsPacked) / rowsPacked,
                    roundedUp(transfer.cols, colsPacked) / colsPacked};
}

/// The library counts 4-bit floats by the value, and the view by the pair.
void countValues(Transfer &transfer) {
  size_t packed = transfer.shape.size() - (transfer.layout == DN ? 2 : 1);
  transfer.shape[packed] = transfer.shape[packed] * 2;
  for (auto [dimension, stride] : llvm::enumerate(transfer.strides))
    stride = dimension == packed ? stride : stride * 2;
}

/// A view of two dimensions counts its elements as if they were not in boxes.
void splitIntoBoxes(Transfer &transfer, TileBufType type) {
  bool isTransposed = transfer.layout == MxBNN;
  Term down = isTransposed ? transfer.cols : transfer.rows;
  Term along =
      isTransposed ? transfer.rows : transfer.cols / type.getPacking().second;
  int64_t width =
      transfer.layout == NZ ? elementsPerBlock(type.getElementType()) : 2;
  Term boxesDown = roundedUp(down, kBoxRows) / kBoxRows;
  Term boxesAlong = roundedUp(along, width) / width;
  if (transfer.layout == MxAND) {
    transfer.shape = {down, boxesAlong, width};
    transfer.strides = {transfer.strides[0], width, 1};
    return;
  }
  auto part = transfer.view.getDefiningOp<PartitionViewOp>();
  // The elements from one row, or column, of boxes to the next.
  Term pitch = transfer.layout == MxAZZ
                   ? transfer.strides[0] * kBoxRows
                   : Term::extent(part ? part.getSource() : transfer.view, 0) *
                         (isTransposed ? kBoxRows : width);
  if (part) {
    Term row = Term::of(part.getOffsets()[0]),
         col = Term::of(part.getOffsets()[1]);
    Term start = transfer.layout == NZ ? col / width * pitch + row * width
                 : isTransposed ? col / kBoxRows * pitch + row * kBoxRows
                                : row / kBoxRows * pitch + col * kBoxRows;
    transfer.offset =
        start - (row * transfer.strides[0] + col * transfer.strides[1]);
  }
  if (transfer.layout == NZ)
    std::swap(boxesDown, boxesAlong);
  transfer.shape = {boxesDown, boxesAlong, kBoxRows, width};
  transfer.strides = {pitch, kBoxRows * width, width, 1};
}

void addLayoutRules(const Transfer &transfer, Rules &rules) {
  TileBufType type = tileType(transfer.tile);
  TileSpec spec = type.getSpec();
  bool loads = isa<TLoadOp>(transfer.op);
  if (transfer.layout > NZ) {
    rules.onlyOn(hw::Arch::A5)
        .expect(
            loads && spec.space == Mat && holdsScales(spec) &&
                runsAlongRows(spec) == (transfer.layout != MxBNN) &&
                isa<F8E8M0Type>(spec.elementType),
            "expects the layout ", stringifyEnum(transfer.layout),
            " only in a load of f8E8M0 scales into mat, with fractal 32 and ",
            transfer.layout == MxBNN ? "col_major" : "row_major", " boxes");
  } else if (transfer.layout == NZ) {
    rules.expect(isNZ(spec), "expects a tile that is col_major with row_major "
                             "boxes, since the view's layout is nz");
  } else {
    rules
        .expect(
            spec.space != Vec || !type.isBoxed(),
            "expects a view whose layout is nz, since the vec tile is boxed")
        .expect(
            transfer.isPlain() ||
                (!type.isBoxed() && transfer.layout == ND && spec.space == Vec),
            "expects the rows of its window to lie at one stride; only an "
            "unboxed, row_major vec tile can gather them from several "
            "dimensions")
        .expect(
            loads || spec.space != Mat || !type.isBoxed(),
            "expects a view whose layout is nz, since the mat tile is boxed");
  }
}

/// a3 moves an unboxed `mat` tile in whole blocks, with a gap of 16 bits.
void addUnboxedMatGuards(const Transfer &transfer, int64_t bytes,
                         SmallVectorImpl<Guard> &guards) {
  Term width = transfer.lineLength() * bytes,
       stride = transfer.lineStride() * bytes;
  require(guards,
          transfer.lines() <= 1 ||
              (width % kBlockBytes == 0 && stride % kBlockBytes == 0 &&
               stride >= width && stride - width <= kMax16 * kBlockBytes),
          "the lines of an unboxed mat tile, and the gaps between them in the "
          "view, to be whole blocks of 32 bytes, with at most 65535 in a gap");
}

bool isOneLineWithGaps(const Transfer &transfer) {
  TileBufType type = tileType(transfer.tile);
  if (!transfer.isPlain() || type.getSpace() != Vec || type.isBoxed() ||
      type.getSpec().pad != 0 || !type.getElementType().isIntOrFloat())
    return false;
  const Term &step = transfer.strides[transfer.layout != DN];
  return transfer.lines().is(1) && (transfer.lineLength() > 1).isPossible() &&
         (transfer.lineLength() <= kMax12).isCertain() &&
         (step > 1).isCertain();
}

} // namespace

Transfer Transfer::of(Operation *op) {
  auto store = dyn_cast<TStoreOp>(op);
  Value view = store ? store.getDst() : op->getOperand(0);
  Value tile = store ? store.getSrc() : op->getOperands().back();
  Transfer transfer = {op,
                       view,
                       tile,
                       ND,
                       {},
                       {},
                       0,
                       Term::validRows(tile, op),
                       Term::validCols(tile, op)};
  for (unsigned dimension = 0; dimension < viewRank(view); ++dimension) {
    transfer.shape.push_back(Term::extent(view, dimension));
    transfer.strides.push_back(Term::stride(view, dimension));
  }

  TileSpec spec = tileType(tile).getSpec();
  std::optional<ViewLayout> stated = statedLayout(op, view);
  if (stated > DN)
    transfer.layout = *stated;
  else if (holdsScales(spec) && spec.rows > 1)
    transfer.layout = runsAlongRows(spec) ? MxAZZ : MxBNN;
  else if (!stated && holdsBoxes(transfer, spec))
    transfer.layout = NZ;

  if (transfer.layout > DN && transfer.shape.size() == 2) {
    splitIntoBoxes(transfer, tileType(tile));
  } else if (transfer.layout <= DN) {
    squeeze(transfer, spec);
    transfer.layout = plainLayout(transfer, spec, stated);
    if (transfer.isPlain())
      fitToTile(transfer, tileType(tile));
  }
  if (isPacked(spec.elementType))
    countValues(transfer);
  return transfer;
}

Term Transfer::goesByLines() const {
  TileBufType type = tileType(tile);
  if (!isPlain() || !isA3(op) || (lines() <= 1).isCertain())
    return 0;
  if (type.getSpace() == Mat && type.isBoxed())
    return lineStride() < 1 || lineStride() > kMax16;
  // The gap between lines has no sign. One that is not known is guarded.
  return type.getSpace() == Vec && (lineStride() < lineLength()).isCertain();
}

LogicalResult verifyForTarget(const Transfer &transfer) {
  Operation *op = transfer.op;
  TileSpec spec = getStorage(transfer.tile).spec;
  auto store = dyn_cast<TStoreOp>(op);
  Rules rules(op);
  if (store && !isA3(op))
    rules.space(store.getSrc(), "the source, on a5,", {Vec, Acc});
  rules.elements(transfer.tile, "the tile", kNumbers, kStorable)
      .expect(spec.space != Vec || spec.boxLayout == BoxLayout::None ||
                  isNZ(spec),
              "expects a vec tile to be none_box, or col_major with row_major "
              "boxes, but it is ",
              stringifyEnum(spec.blockLayout), " with ",
              stringifyEnum(spec.boxLayout), " boxes");
  addLayoutRules(transfer, rules);
  if (op->hasAttr("l2_hint"))
    rules.expect(!isA3(op), "has an l2_hint, which only a5 takes");
  if (!store)
    return rules
        .expect(!isA3(op) || spec.space != Vec || !runsAlongRows(spec) ||
                    spec.rows <= kMax12,
                "expects at most ", kMax12, " rows on a3, but has ", spec.rows)
        .expect(
            elementBytes(spec.elementType) < 8 ||
                spec.pad <= static_cast<int64_t>(Pad::Zero),
            "expects a tile of 64-bit elements to pad with nothing or zero");

  if (store.accumulates())
    rules.elements(store.getDst(), "the destination of an atomic add",
                   kNarrowNumbers);
  if (spec.space != Acc)
    return rules;
  addConversionRules(rules, op, spec.elementType, store.getDst(),
                     store.getScale());
  return rules.expect(spec.cols <= kMax12 && spec.rows <= kMaxAccumulatorRows,
                      "expects an accumulator of at most ", kMaxAccumulatorRows,
                      "x", kMax12);
}

void addGuards(const Transfer &transfer, SmallVectorImpl<Guard> &guards) {
  TileBufType type = tileType(transfer.tile);
  int64_t bytes = elementBytes(type.getElementType());
  requireAligned(guards, transfer.tile, "the tile");
  if (isa<TLoadOp>(transfer.op))
    requireWholeBlocks(guards, transfer.tile, "the tile");
  if (transfer.layout == NZ) {
    int64_t width =
        kBlockBytes / bytes * (isPacked(type.getElementType()) ? 2 : 1);
    require(guards,
            transfer.shape.size() >= 2 && transfer.shape.back().is(width) &&
                transfer.shape.end()[-2].is(kBoxRows),
            "the last two extents of an nz view to be those of a box");
  }
  if (transfer.layout > DN || isOneLineWithGaps(transfer))
    return;

  size_t inner = transfer.shape.size() - (transfer.layout == DN ? 2 : 1);
  require(guards, transfer.shape[inner] <= 1 || transfer.strides[inner] == 1,
          Twine("the elements of each ") +
              (transfer.layout == DN ? "column" : "row") +
              " of the view to be adjacent, since the hardware ignores that "
              "stride");
  if (!transfer.isPlain()) {
    Term rows = 1;
    for (const Term &extent : ArrayRef(transfer.shape).drop_back())
      rows = rows * extent;
    return require(
        guards,
        rows == transfer.rows && (transfer.shape.back() == transfer.cols ||
                                  isPacked(type.getElementType())),
        "a window of several dimensions to have the tile's valid shape");
  }
  if (isA3(transfer.op) && type.getSpace() == Mat)
    return type.isBoxed() ? void()
                          : addUnboxedMatGuards(transfer, bytes, guards);
  Term least =
      isA3(transfer.op) && type.getSpace() == Vec ? transfer.lineLength() : 0;
  require(guards,
          transfer.goesByLines() || transfer.lines() <= 1 ||
              (transfer.lineStride() >= least &&
               transfer.lineStride() <=
                   std::min<int64_t>(INT32_MAX, UINT32_MAX / bytes)),
          "the view's stride to fit the hardware's unsigned field of 32 bits");
}

void legalize(RewriterBase &rewriter, const Transfer &transfer) {
  if (!isOneLineWithGaps(transfer))
    return;
  Operation *op = transfer.op;
  Location loc = op->getLoc();
  bool isRow = transfer.layout == ND, loads = isa<TLoadOp>(op);
  TileSpec spec = tileType(transfer.tile).getSpec();
  int64_t pitch = elementsPerBlock(spec.elementType);
  (isRow ? spec.rows : spec.cols) = pitch;
  (isRow ? spec.validRows : spec.validCols) = 1;
  spec.blockLayout = isRow ? BlockLayout::ColMajor : BlockLayout::RowMajor;
  spec.compact = 0;
  auto [rows, cols] = readValidShape(rewriter, loc, transfer.tile);
  Value staging = allocate(rewriter, loc, spec);
  Value part =
      withValidShape(rewriter, loc, staging,
                     TileBufType::get(op->getContext(), spec), rows, cols);
  rewriter.modifyOpInPlace(op,
                           [&] { op->replaceUsesOfWith(transfer.tile, part); });

  if (loads)
    rewriter.setInsertionPointAfter(op);
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(rewriter, loc, value);
  };
  Value zero = index(0), one = index(1), step = index(pitch);
  // A function's own flags know nothing of this use of the scalar pipe.
  BarrierOp::create(rewriter, loc, Pipe::All);
  auto loop = scf::ForOp::create(rewriter, loc, zero, isRow ? cols : rows, one);
  BarrierOp::create(rewriter, loc, Pipe::All);
  rewriter.setInsertionPointToStart(loop.getBody());
  Value near = loop.getInductionVar();
  Value far = arith::MulIOp::create(rewriter, loc, near, step);
  Value element =
      TGetValOp::create(rewriter, loc, spec.elementType,
                        loads ? staging : transfer.tile, loads ? far : near);
  TSetValOp::create(
      rewriter, loc, TypeRange(),
      {loads ? near : far, element, loads ? transfer.tile : staging});
}

} // namespace tilewright::pto
