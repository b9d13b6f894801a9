//===- Pitches.cpp - The pitches of the cube core's tiles -----------------===//

#include "Pitches.h"
#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Dialect/PTO/LocalMoves.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Dialect/PTO/Transfers.h"

#include "mlir/IR/Dominance.h"
#include "llvm/ADT/IntEqClasses.h"

namespace tilewright::ascend {
namespace {

using namespace pto;
using enum AddressSpace;

bool isA3(Operation *op) { return getTarget(op).arch == hw::Arch::A3; }

bool isOfCube(Value value) {
  return isTile(value) &&
         llvm::is_contained({Left, Right, Acc}, tileType(value).getSpace());
}

/// Whether a tile's pitch goes by its columns, and not by its rows.
bool goesByColumns(AddressSpace space, Operation *op) {
  return space == Right || (space == Left && isA3(op));
}

/// One op's use of one of the cube core's tiles.
struct Site {
  Operation *op;
  Value handle;
  /// The extent that the op works with, along the pitch.
  Term extent;
  int64_t unit = kBoxRows;
  /// The extent of the tile's own pitch, and of the handle.
  int64_t whole = 0, own = 0;
  /// The op can be told to use `extent` as the pitch.
  bool mayBeCompact = true;
  /// With its handle as it is, the op uses the tile's own pitch.
  bool isWhole = true;

  bool isProduct() const { return isa<MatmulOpInterface>(op); }
  bool isDepth() const { return isA3(op) && space() == Left; }
  AddressSpace space() const { return tileType(handle).getSpace(); }
  Term pitch() const { return roundedUp(extent, unit); }
};

/// There is none for a tile whose boxes lie in one line, whatever the pitch.
std::optional<Site> findSite(Operation *op, Value handle) {
  TileBufType type = tileType(handle);
  Storage storage = getStorage(handle);
  bool byColumns = goesByColumns(type.getSpace(), op);
  Geometry own = type.getGeometry();
  const Axis &across = byColumns ? own.rows : own.cols;
  if (across.extent <= across.box ||
      (type.getSpace() == Left && type.getRows() == 1))
    return std::nullopt;

  auto product = dyn_cast<MatmulOpInterface>(op);
  Value sized = product && type.getSpace() == Acc ? product.getLhs() : handle;
  bool isMove = isa<TMovOp, TExtractOp, TInsertOp>(op);
  std::optional<LocalMove> move;
  if (isMove && type.getSpace() == Acc) {
    move = LocalMove::of(op);
    sized = move->kind == LocalMove::Copy ? move->part() : handle;
  }
  Site site = {op, handle,
               byColumns ? Term::validCols(sized, op)
                         : Term::validRows(sized, op)};
  if (isa<TStoreOp>(op))
    site.extent = Transfer::of(op).rows;
  if (type.getSpace() == Left && byColumns)
    site.unit = kBoxLineBytes / elementBytes(type.getElementType());
  site.own = byColumns ? type.getCols() : type.getRows();
  site.whole = byColumns ? storage.spec.cols : storage.spec.rows;
  // Boxes are moved at the tile's own pitch, whatever the type says.
  site.mayBeCompact =
      !storage.isWindow && !(move && tileType(move->dst).isBoxed());
  // a5 sends an accumulator to the vector cores at its valid rows' pitch.
  bool goesByValid =
      !isA3(op) && type.getSpace() == Acc &&
      (move ? move->kind != LocalMove::Extract && site.mayBeCompact
            : isa<FifoOpInterface>(op));
  // So does a fill that transposes bytes.
  bool turnsBytes = isMove && !move && own.elementBytes == 1;
  if (product || storage.spec.compact || goesByValid || turnsBytes)
    site.isWhole = (site.pitch() == site.whole).isCertain();
  return site;
}

} // namespace

class PitchChooser {
public:
  explicit PitchChooser(Operation *function) : function(function) {}

  FailureOr<Pitches> run() {
    function->walk([&](PipeOpInterface op) {
      for (Value operand : op->getOperands())
        if (isOfCube(operand) && op.getPipe() != Pipe::S)
          add(op, operand);
    });
    if (llvm::all_of(sites, [](const Site &site) { return site.isWhole; }))
      return std::move(pitches);

    llvm::IntEqClasses classes = connect();
    std::vector<SmallVector<const Site *>> groups(classes.getNumClasses());
    for (auto [index, site] : llvm::enumerate(sites))
      groups[classes[index]].push_back(&site);
    for (ArrayRef<const Site *> group : groups)
      if (failed(settle(group)))
        return failure();
    return std::move(pitches);
  }

private:
  void add(Operation *op, Value handle) {
    if (indices.contains({op, handle}))
      return;
    if (std::optional<Site> site = findSite(op, handle)) {
      indices[{op, handle}] = sites.size();
      sites.push_back(std::move(*site));
    }
  }

  /// Joins each read with the writes that it may see, and the operands of a
  /// product whose pitches go by M.
  llvm::IntEqClasses connect() {
    llvm::IntEqClasses classes(sites.size());
    auto join = [&](Operation *a, Value x, Operation *b, Value y) {
      auto first = indices.find({a, x}), second = indices.find({b, y});
      if (first != indices.end() && second != indices.end())
        classes.join(first->second, second->second);
    };
    function->walk([&](MatmulOpInterface product) {
      join(product, product.getDst(), product, product.getAddend());
      if (!isA3(product))
        join(product, product.getDst(), product, product.getLhs());
    });

    MemoryTrace trace(function);
    DataFlow flow(trace);
    // With given addresses, a read whose extents are not known seems to see
    // older tiles too. It means those that its own handle wrote, if any.
    DenseSet<OpOperand *> seesOwn;
    auto isOwn = [](const Flow &each) {
      return each.read->referent.buffer == each.write->referent.buffer;
    };
    for (const Flow &each : flow.flows())
      if (isOwn(each))
        seesOwn.insert(each.read->access.operand);
    for (const Flow &each : flow.flows()) {
      OpOperand *read = each.read->access.operand,
                *write = each.write->access.operand;
      const Geometry &a = each.read->referent.window.geometry,
                     &b = each.write->referent.window.geometry;
      if (isOwn(each) || (!seesOwn.contains(read) &&
                          a.rows.outerStride == b.rows.outerStride &&
                          a.cols.outerStride == b.cols.outerStride))
        join(read->getOwner(), read->get(), write->getOwner(), write->get());
    }
    // Of several reads of one handle, the data flow may list only the first.
    DenseMap<Value, const Site *> lastRead;
    for (const Site &site : sites) {
      bool reads = site.isProduct() != (site.space() == Acc);
      const Site *&last = lastRead[site.handle];
      if (reads && last)
        join(site.op, site.handle, last->op, last->handle);
      last = reads ? &site : nullptr;
    }
    classes.compress();
    return classes;
  }

  LogicalResult settle(ArrayRef<const Site *> group) {
    auto products =
        llvm::filter_to_vector(group, std::mem_fn(&Site::isProduct));
    if (products.empty() ||
        (group.size() == 1 && isNeverWritten(group[0]->handle)))
      return success();
    const Site &first = *products.front();
    bool areWhole = llvm::all_of(products, std::mem_fn(&Site::isWhole));
    bool mayBeCompact = llvm::all_of(group, std::mem_fn(&Site::mayBeCompact));
    bool agree = llvm::all_of(group, [&](const Site *site) {
      return (site->pitch() == first.pitch()).isCertain();
    });
    if (!areWhole && mayBeCompact && (agree || first.isDepth()))
      return compact(group, products);
    if (!areWhole && first.isDepth())
      return first.op->emitOpError(
          "expects all of K to be valid, since lhs is or has a subview");
    return widen(group, first);
  }

  LogicalResult compact(ArrayRef<const Site *> group,
                        ArrayRef<const Site *> products) {
    const Site &first = *products.front();
    for (const Site *site : group) {
      Pitches::Choice &choice = pitches.choices[{site->op, site->handle}];
      choice.isCompact = true;
      if (site->isProduct() || !site->isDepth())
        continue;
      if (tileType(site->handle).getElementType().isF32() &&
          !runsAlongRows(tileType(site->op->getOperand(0)).getSpec()))
        for (const Site *product : products)
          pitches.aligned.insert(product->op);
      if (llvm::all_of(products, [&](const Site *product) {
            return (product->pitch() == site->pitch()).isCertain();
          }))
        continue;
      // K cannot be widened, so the fill takes the product's, if that is one
      // that it can name. Two that are both unknown are taken to be equal.
      if (isAvailable(first.extent, site->op) &&
          llvm::all_of(products, [&](const Site *product) {
            return (product->pitch() == first.pitch()).isCertain();
          }))
        choice.extent = first.extent;
      else if (site->extent.getConstant())
        return refuse(first, *site, "K");
    }
    return success();
  }

  LogicalResult widen(ArrayRef<const Site *> group, const Site &first) {
    for (const Site *site : group) {
      if (site->whole != first.whole ||
          (site->isProduct() && !site->isWhole && !canWiden(*site)))
        return refuse(first, *site, first.space() == Right ? "N" : "M");
      if (site->isWhole)
        continue;
      Pitches::Choice &choice = pitches.choices[{site->op, site->handle}];
      if (site->isProduct() || site->space() != Acc)
        choice.extent = site->whole;
      // On a3 the rows of lhs have no pitch, but they give M.
      if (auto product = dyn_cast<MatmulOpInterface>(site->op);
          product && site->space() == Acc)
        pitches.widenedRows[product] = site->whole;
    }
    return success();
  }

  static bool canWiden(const Site &site) {
    auto product = cast<MatmulOpInterface>(site.op);
    TileBufType dst = tileType(product.getDst());
    if (site.own != site.whole)
      return false;
    return site.space() == Right
               ? dst.getCols() >= site.whole
               : std::min(dst.getRows(),
                          tileType(product.getLhs()).getRows()) >= site.whole;
  }

  bool isAvailable(const Term &extent, Operation *op) {
    Value known = extent.getKnownValue();
    return extent.getConstant() ||
           (known && dominance.properlyDominates(known, op));
  }

  static LogicalResult refuse(const Site &product, const Site &other,
                              StringRef extent) {
    InFlightDiagnostic error =
        product.op->emitOpError("lays its ")
        << stringifyEnum(other.space()) << " tile out by " << extent
        << " alone, as the hardware takes no strides, but that tile has a "
           "pitch of "
        << other.whole << "; use a tile of its own, of the size that is valid";
    if (other.op != product.op)
      error.attachNote(other.op->getLoc()) << "it is used at that pitch here";
    return error;
  }

  Operation *function;
  DominanceInfo dominance;
  std::vector<Site> sites;
  DenseMap<std::pair<Operation *, Value>, unsigned> indices;
  Pitches pitches;
};

FailureOr<Pitches> Pitches::choose(Operation *function) {
  return PitchChooser(function).run();
}

TileView Pitches::adjust(TileView view, Operation *op) const {
  AddressSpace space = view.spec.space;
  if (space != Left && space != Right && space != Acc)
    return view;
  auto product = dyn_cast<MatmulOpInterface>(op);
  if (auto found = choices.find({op, view.handle}); found != choices.end()) {
    const Choice &choice = found->second;
    view.spec.compact = choice.isCompact;
    if (choice.extent)
      view = goesByColumns(space, op)
                 ? view.withValid(view.rows, *choice.extent)
                 : view.withValid(*choice.extent, view.cols);
    // Rows that the type states would select the tile's own pitch.
    if (choice.isCompact && space == Acc && !isA3(op) && view.spec.rows > 1)
      view.spec.validRows = TileSpec::kDynamic;
  }
  if (int64_t rows = widenedRows.lookup(op); rows && space == Left)
    view = view.withValid(rows, view.cols);

  // A microscaled product takes K in whole units, whose tails hold zeros. A
  // fill loses nothing by doing the same for any other product.
  bool mayBeScaled = product ? product.getLhsScale() != nullptr
                             : view.spec.compact && !isA3(op) &&
                                   elementBytes(view.spec.elementType) == 1 &&
                                   !view.spec.elementType.isInteger();
  if (mayBeScaled && space == Left && view.spec.cols % kScaledDepth == 0)
    return view.withValid(view.rows, roundedUp(view.cols, kScaledDepth));
  if (mayBeScaled && space == Right && view.spec.rows % kScaledDepth == 0)
    return view.withValid(roundedUp(view.rows, kScaledDepth), view.cols);
  return view;
}

} // namespace tilewright::ascend
