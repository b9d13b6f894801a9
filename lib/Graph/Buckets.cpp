//===- Buckets.cpp - Kernels for bucket sums ------------------------------===//
//
// A block takes some columns of a bucket, and loops over its terms. So each
// result is written once, with its epilogue, and nothing is atomic.
//
// Data may put thousands of terms in one bucket, as a padding token does. The
// first kernel skips the buckets that have more than T terms, and a second
// takes them with many more threads. If the buckets are many, it has no block
// for each: a long one holds a term whose position is a multiple of T, so its
// blocks look at the owners of those.
//
//===----------------------------------------------------------------------===//

#include "Ordered.h"
#include "Traffic.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::graph {
namespace {

using arith::CmpIPredicate;
using tile::Combiner;

class BucketBuilder {
public:
  BucketBuilder(KernelBuilder &kernel, const NestSchedule &schedule,
                const Tiling &tiling, bool isTall);

  /// Takes the buckets of at most `threshold` terms, or all if there is none.
  void takeShort(int64_t bucketsEach, std::optional<int64_t> threshold);
  void takeLong(int64_t threshold);

private:
  Value scalarOf(Cursor &at, BucketOperand operand) const {
    return at.index.fold<arith::IndexCastOp>(
        at.builder.getIndexType(),
        at.index.fold<tile::ItemOp>(at.builder.getI64Type(),
                                    at.get(sum.operands[operand])));
  }
  /// Gives each block its slice of a row, and a multiple of `stride` below
  /// `count`.
  Value dealSlices(const Index &count, int64_t stride);
  /// What is built from now on runs only if `condition` holds.
  void enter(Value condition);
  /// The terms from position `first` of the bucket on, in a tile.
  Value termsAt(OpBuilder &builder, Value first);
  void addUp();

  KernelBuilder &kernel;
  const Nest &nest;
  const Tiling &tiling;
  const Node &sum;
  unsigned term;
  Variables kept;
  Cursor cursor;
};

BucketBuilder::BucketBuilder(KernelBuilder &kernel,
                             const NestSchedule &schedule, const Tiling &tiling,
                             bool isTall)
    : kernel(kernel), nest(kernel.nest), tiling(tiling),
      sum(*nest.find(Node::BucketSum)), term(*variableIn(sum.reduced)),
      kept(nest.space.variables() & ~sum.reduced),
      cursor(kernel, OpBuilder::atBlockBegin(&kernel.function->front()),
             {isTall ? Axis{term, tiling.rows} : Axis{},
              Axis{schedule.col, schedule.col ? tiling.cols : 1, 1,
                   std::nullopt, tiling.grid.run}},
             {}) {}

void BucketBuilder::enter(Value condition) {
  auto branch = scf::IfOp::create(cursor.builder, nest.loc, condition);
  cursor.builder.setInsertionPointToStart(branch.thenBlock());
}

Value BucketBuilder::termsAt(OpBuilder &builder, Value first) {
  Cursor at(cursor, builder, 0);
  at.place(term, first, {});
  Value terms = at.padded(sum.operands[kTerm], sum.reduced,
                          builder.getZeroAttr(sum.type));
  for (NodeId check : nest.checks)
    if (nest.nodes[check].variables & sum.reduced)
      at.check(check);
  return terms;
}

void BucketBuilder::addUp() {
  const tile::IndexBuilder &index = cursor.index;
  auto isOutside = [&](Variables own) { return !(own & sum.reduced); };
  preload(nest, cursor, isOutside);
  bool isTall = cursor.axes[0].variable.has_value();
  RankedTensorType result = cursor.typeOf(sum.variables, sum.type);
  RankedTensorType partial =
      result.clone({isTall ? tiling.grid.down : 1, result.getDimSize(1)});
  auto fold = [&](OpBuilder &builder, Value tile, RankedTensorType to) {
    return tile.getType() == to ? tile
                                : tile::ReduceOp::create(builder, nest.loc, to,
                                                         tile, Combiner::Add, 0)
                                      .getResult(0);
  };
  // Bounds that fail their check must not keep the loop going until then.
  Value count = index.min(scalarOf(cursor, kCount),
                          cursor.scalar(nest.space.extent(term)));
  Value zeros = cursor.splat(partial, cursor.builder.getZeroAttr(sum.type));
  Value first = index.constant(0), step = index.constant(tiling.rows);
  auto pass =
      scf::ForOp::create(cursor.builder, nest.loc, first, count, step, zeros,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  cursor.builder.setInsertionPoint(pass);
  OpBuilder body = OpBuilder::atBlockEnd(pass.getBody());
  tile::IndexBuilder inside{body, nest.loc};
  Value total = pass.getRegionIterArg(0);
  for (int64_t n : llvm::seq<int64_t>(isTall ? 1 : tiling.rows)) {
    Value terms =
        termsAt(body, inside.add(pass.getInductionVar(), inside.constant(n)));
    total =
        tile::combine(body, Combiner::Add, total, fold(body, terms, partial));
  }
  // A check may branch, and no load is moved up across that.
  for (auto check : llvm::to_vector(pass.getOps<tile::AssertOp>()))
    check->moveBefore(pass.getBody(), pass.getBody()->end());
  scf::YieldOp::create(body, nest.loc, total);
  cursor.builder.setInsertionPointAfter(pass);
  cursor.define(&sum - nest.nodes.data(),
                fold(cursor.builder, pass.getResult(0), result));
  finish(nest, cursor, kept, isOutside);
}

Value BucketBuilder::dealSlices(const Index &count, int64_t stride) {
  const tile::IndexBuilder &index = cursor.index;
  Index slices = cursor.steps(kept & ~sum.along);
  kernel.blocks = slices * kernel.space.divideUp(count, stride);
  Value block = tile::BlockIdOp::create(cursor.builder, nest.loc),
        each = cursor.scalar(slices);
  cursor.moveTo(kept & ~sum.along, index.fold<arith::RemUIOp>(block, each));
  return index.mul(index.fold<arith::DivUIOp>(block, each),
                   index.constant(stride));
}

void BucketBuilder::takeShort(int64_t bucketsEach,
                              std::optional<int64_t> threshold) {
  const tile::IndexBuilder &index = cursor.index;
  Index buckets = nest.space.volume(sum.along);
  Value bucket = dealSlices(buckets, bucketsEach);
  if (bucketsEach > 1) {
    Value end = index.add(bucket, index.constant(bucketsEach));
    end = index.min(end, cursor.scalar(buckets));
    auto each = scf::ForOp::create(cursor.builder, nest.loc, bucket, end,
                                   index.constant(1));
    cursor.builder.setInsertionPointToStart(each.getBody());
    bucket = each.getInductionVar();
  }
  cursor.moveTo(sum.along, bucket);
  if (threshold) {
    Value count = scalarOf(cursor, kCount);
    enter(index.less(count, index.constant(*threshold + 1)));
  }
  addUp();
}

void BucketBuilder::takeLong(int64_t threshold) {
  const tile::IndexBuilder &index = cursor.index;
  Value limit = index.constant(threshold);
  if (nest.most(sum.along) <=
      llvm::divideCeilSigned(nest.most(sum.reduced), threshold)) {
    dealBlocks(kernel, cursor, kept, std::nullopt);
    enter(index.less(limit, scalarOf(cursor, kCount)));
    return addUp();
  }

  Value position = dealSlices(nest.space.extent(term), threshold);
  Cursor probe(cursor, cursor.builder, std::nullopt);
  probe.axes[0] = {};
  probe.place(term, position, {});
  Value owner = scalarOf(probe, kOwner);
  enter(index.fold<arith::CmpIOp>(CmpIPredicate::ult, owner,
                                  cursor.scalar(nest.space.volume(sum.along))));
  cursor.moveTo(sum.along, owner);
  Value isFirst =
      index.less(index.sub(position, scalarOf(cursor, kStart)), limit);
  enter(index.fold<arith::AndIOp>(isFirst,
                                  index.less(limit, scalarOf(cursor, kCount))));
  addUp();
}

/// Sets the schedule's axis too.
BucketProblem describe(const Nest &nest, NestSchedule &s) {
  const Node &sum = *nest.find(Node::BucketSum);
  Traffic traffic(nest);
  Variables across = nest.space.variables() & ~sum.reduced & ~sum.along;
  s.col = traffic.mostContiguous(across);
  return {.terms = nest.most(sum.reduced),
          .buckets = nest.most(sum.along),
          .cols = traffic.most(s.col),
          .others = nest.most(across & ~setOf(s.col)),
          .alignment = traffic.alignmentOf(setOf(s.col) | sum.along,
                                           std::nullopt, s.col, 0, s.reference),
          .totals = {static_cast<double>(nest.bytes())}};
}

} // namespace

Refusable<NestSchedule> chooseBuckets(const Nest &nest,
                                      const Machine &machine) {
  const Node &sum = *nest.find(Node::BucketSum);
  if (llvm::any_of(nest.nodes, [&](const Node &node) {
        return &node != &sum && (node.reduced || node.along);
      }))
    return "a bucket sum shares no kernel with another reduction";
  if (llvm::any_of(nest.stores, [&](const Store &store) {
        return store.variables & sum.reduced ||
               (store.variables & sum.along) != sum.along;
      }))
    return "a bucket sum's kernel stores only a slice for each bucket";
  SmallVector<unsigned> levels = nest.levels();
  if (llvm::any_of(nest.checks, [&](NodeId check) {
        return levels[check] && nest.nodes[check].variables & sum.reduced;
      }))
    return "the terms would be needed again, once their sum is known";
  NestSchedule s;
  s.name = "bucket sum";
  s.reduced = sum.reduced;
  s.tiling = chooseTiling(describe(nest, s), machine).usual;
  return s;
}

SmallVector<Stage, 2> stagesOfBuckets(const Nest &nest,
                                      const NestSchedule &schedule,
                                      const Machine &machine) {
  NestSchedule scratch;
  BucketTiling chosen = chooseTiling(describe(nest, scratch), machine);
  SmallVector<Stage, 2> stages;
  stages.push_back({nest, [&schedule, &machine, chosen](KernelBuilder &kernel) {
                      configure(kernel, chosen.usual, machine);
                      BucketBuilder(kernel, schedule, chosen.usual, false)
                          .takeShort(chosen.bucketsEach, chosen.threshold);
                    }});
  if (chosen.threshold)
    stages.push_back(
        {nest, [&schedule, &machine, chosen](KernelBuilder &kernel) {
           configure(kernel, chosen.tall, machine);
           BucketBuilder(kernel, schedule, chosen.tall, true)
               .takeLong(*chosen.threshold);
         }});
  return stages;
}

} // namespace tilewright::graph
