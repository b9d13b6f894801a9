//===- Cube.cpp - The cube core's function --------------------------------===//
//
// An operand comes to `mat` from memory or from a FIFO, and goes on to `left`
// or `right` just before its matmul. M and N are always whole, and K is as much
// as the operands' masks leave.
//
//===----------------------------------------------------------------------===//

#include "CoreWriter.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

namespace tilewright::placing {
namespace {

using namespace tile;
using pto::AddressSpace;

/// Boxes of rows in columns of boxes, or if `isTurned` the reverse.
pto::TileSpec boxed(AddressSpace space, RankedTensorType type, bool isTurned) {
  pto::TileSpec spec = {space, type.getElementType(), type.getDimSize(0),
                        type.getDimSize(1)};
  spec.blockLayout =
      isTurned ? pto::BlockLayout::RowMajor : pto::BlockLayout::ColMajor;
  spec.boxLayout =
      isTurned ? pto::BoxLayout::ColMajor : pto::BoxLayout::RowMajor;
  if (space == AddressSpace::Acc)
    spec.fractal = 1024;
  // ResolveTarget gives a5 its own.
  if (space == AddressSpace::Left)
    spec.blockLayout = pto::BlockLayout::RowMajor;
  return pto::wholly(spec);
}

class CubeWriter : public CoreWriter {
public:
  CubeWriter(const Division &division, func::FuncOp function)
      : CoreWriter(division, function) {
    division.function->walk([&](DotOp dot) {
      for (auto [side, tile] : llvm::enumerate(factorsOf(dot).tiles))
        readers[tile].emplace_back(dot, side);
    });
  }

private:
  bool isCube() const override { return true; }
  LogicalResult write(Operation *op) override;
  void arrive(Value tile) override;
  Value carrierOf(Value tile) override {
    return isInAcc(tile)
               ? allocate(boxed(AddressSpace::Acc, typeOf(tile), false))
               : Value();
  }
  void fillCarrier(Value /*carrier*/, Value /*tile*/) override {}
  void leave(scf::ForOp loop) override;

  Value loadOperand(Value tile);
  /// From `mat` to `left`, or for operand 1 to `right`.
  Value feed(Value handle, unsigned side, Value depth = {});
  /// Only a matmul writes `acc`, so a sum of no terms is a product of zeros.
  void clear(Value sums);
  void multiply(DotOp dot);

  /// For each operand: its matmuls, and on which side they take it.
  DenseMap<Value, SmallVector<std::pair<DotOp, unsigned>>> readers;
  /// The operands that are in `mat`, and those that stay on one side.
  DenseMap<Value, Value> staged;
  std::array<DenseMap<Value, Value>, 2> resident;
  std::array<int64_t, 2> residentBytes = {};
};

Value CubeWriter::feed(Value handle, unsigned side, Value depth) {
  pto::TileBufType type = pto::tileType(handle);
  Value fed =
      allocate(boxed(side ? AddressSpace::Right : AddressSpace::Left,
                     RankedTensorType::get({type.getRows(), type.getCols()},
                                           type.getElementType()),
                     side),
               side ? Extents{depth, {}} : Extents{{{}, depth}});
  Value zero = index.constant(0);
  depth ? make("textract", {handle, zero, zero, fed})
        : make("tmov", {handle, fed});
  return fed;
}

Value CubeWriter::loadOperand(Value tile) {
  LoadOp from = division.loadOf(tile);
  bool isTurned = from != tile.getDefiningOp();
  Extents valid = {scalar(from.getRows()), scalar(from.getCols())};
  Extents strides = {scalar(from.getRowStride()), scalar(from.getColStride())};
  if (isTurned) {
    std::swap(valid[0], valid[1]);
    std::swap(strides[0], strides[1]);
  }
  pto::TileSpec spec = boxed(AddressSpace::Mat, typeOf(tile), isTurned);
  valid = clip(valid, {spec.rows, spec.cols});
  Value handle = allocate(spec);
  load(handle, valid, [&] {
    return windowOf(scalar(from.getBase()), scalar(from.getOffset()), valid,
                    strides);
  });
  return handle;
}

void CubeWriter::arrive(Value tile) {
  if (isInAcc(tile)) {
    if (division.crossings.contains(tile) &&
        division.crossings.lookup(tile).toVector)
      push(tile, mapping.lookup(tile));
    return;
  }
  for (auto [dot, side] : readers.lookup(tile)) {
    Value &handle = staged[tile];
    if (!handle)
      handle = division.loadOf(tile)
                   ? loadOperand(tile)
                   : pop(tile, boxed(AddressSpace::Mat, typeOf(tile), false));
    // What a loop does not change is moved once, if that leaves half the room.
    Operation *loop = dot->getParentOfType<LoopLikeOpInterface>();
    int64_t bytes = bytesOf(tile);
    if (loop && !loop->isAncestor(tile.getParentBlock()->getParentOp()) &&
        factorsOf(dot).depths.empty() && !resident[side].contains(tile) &&
        2 * (residentBytes[side] + bytes) <=
            getTarget(function).memory(hw::Space::Left).capacity) {
      residentBytes[side] += bytes;
      resident[side][tile] = feed(handle, side);
    }
  }
}

void CubeWriter::clear(Value sums) {
  pto::TileBufType type = pto::tileType(sums);
  Type element = type.getElementType().isInteger() ? Type(builder.getI8Type())
                                                   : builder.getF16Type();
  int64_t depth = 32 / pto::elementBytes(element);
  auto zeros = [&](Shape shape, unsigned side) {
    Value handle = allocate(
        boxed(AddressSpace::Mat, RankedTensorType::get(shape, element), false));
    make("texpands",
         {index.fold<arith::ConstantOp>(builder.getZeroAttr(element)), handle});
    return feed(handle, side);
  };
  make("tmatmul", {zeros({type.getRows(), depth}, 0),
                   zeros({depth, type.getCols()}, 1), sums});
}

void CubeWriter::multiply(DotOp dot) {
  auto [tiles, depths] = factorsOf(dot);
  Value depth, addend = dot.getAddend();
  for (Value each : depths)
    depth = index.min(scalar(each),
                      depth ? depth
                            : index.constant(typeOf(tiles[1]).getDimSize(0)));
  Value sums = isZero(addend) ? carrierOf(dot) : mapping.lookup(addend);
  mapping.map(dot.getResult(), sums);
  Value isFirst =
      index.fold<arith::ConstantOp>(builder.getBoolAttr(isZero(addend)));
  if (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
      isa<BlockArgument>(addend))
    isFirst = index.fold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                        scalar(loop.getInductionVar()),
                                        scalar(loop.getLowerBound()));
  auto add = [&] {
    std::array<Value, 2> fed;
    for (auto [side, each] : llvm::enumerate(fed)) {
      each = depth ? Value() : resident[side].lookup(tiles[side]);
      each = each ? each : feed(staged.at(tiles[side]), side, depth);
    }
    when(
        isFirst, [&] { make("tmatmul", {fed[0], fed[1], sums}); },
        [&] { make("tmatmul.acc", {sums, fed[0], fed[1], sums}); });
  };
  if (llvm::all_of(depths, isPositive))
    return add();
  whenRarely(
      index.less(depth, index.constant(1)),
      [&] { when(isFirst, [&] { clear(sums); }); }, add);
}

void CubeWriter::leave(scf::ForOp loop) {
  auto sums = llvm::filter_to_vector(loop.getResults(), isInAcc);
  if (sums.empty() || constantTripCount(loop) > 0)
    return;
  whenRarely(index.fold<arith::CmpIOp>(arith::CmpIPredicate::sge,
                                       scalar(loop.getLowerBound()),
                                       scalar(loop.getUpperBound())),
             [&] {
               for (Value each : sums)
                 clear(mapping.lookup(each));
             });
}

LogicalResult CubeWriter::write(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    multiply(dot);
  // If the cube core turns out to need it, that is an error.
  if (auto item = dyn_cast<ItemOp>(op))
    mapping.map(item.getResult(),
                UnrealizedConversionCastOp::create(builder, index.loc,
                                                   item.getType(), ValueRange())
                    .getResult(0));
  auto store = dyn_cast<StoreOp>(op);
  if (Value sums = store ? division.sumsOf(store) : Value()) {
    Extents valid =
        clip({scalar(store.getRows()), scalar(store.getCols())},
             {typeOf(sums).getDimSize(0), typeOf(sums).getDimSize(1)});
    when(isNotEmpty(valid), [&] {
      this->store(store, restrict(mapping.lookup(sums), valid),
                  windowOf(scalar(store.getBase()), scalar(store.getOffset()),
                           valid,
                           {scalar(store.getRowStride()), index.constant(1)}));
    });
  }
  return success();
}

} // namespace

LogicalResult writeCube(const Division &division, func::FuncOp function,
                        const Fifos &fifos, StringRef peer) {
  return CubeWriter(division, function).run(fifos, peer);
}

} // namespace tilewright::placing
