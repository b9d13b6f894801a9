//===- Schedule.h - How a nest is laid over tiles and blocks --------------===//

#ifndef TILEWRIGHT_GRAPH_SCHEDULE_H
#define TILEWRIGHT_GRAPH_SCHEDULE_H

#include "Nest.h"
#include "tilewright/Heuristics/MatmulTiling.h"
#include "tilewright/Heuristics/RowTiling.h"

#include "llvm/ADT/BitVector.h"

namespace tilewright::graph {

/// The largest alignment that is tracked, in elements. No access gains from
/// more.
inline constexpr int64_t kMostAlignment = 16;

struct NestSchedule {
  /// The scheduler, as users know it.
  StringRef name;
  /// The variables along a tile's axes, and along a matmul's K. Each
  /// other one has a single value in a tile.
  std::optional<unsigned> row, col, k;
  /// In attention, `k` is that of the keys, and this is the K of their matmul
  /// with the queries, if the nest has that.
  std::optional<unsigned> depth;
  /// The variables that a block reduces.
  Variables reduced = 0;
  /// Some reductions are over all the other variables instead, as the weights'
  /// gradient is in a norm's backward pass. Those are the cross reductions.
  bool crosses = false;
  /// Elements are needed again, once a reduction is known.
  bool revisits = false;
  /// An access that is contiguous down the tile's rows moves the transposed
  /// tile.
  bool transposes = false;
  /// A matmul's left operands are computed in registers, and its result is
  /// contiguous down the rows.
  bool dequantises = false;
  /// The address whose rows are aligned, if the tiling peels.
  Index reference;
  /// What the tiler was asked, if it was that of rows or that of matmuls.
  std::optional<Problem> problem;
  std::optional<MatmulProblem> matmul;
  /// The one that is built, which is one of those that suit it.
  Tiling tiling;
  std::vector<Tiling> ranked;
  /// The elements that each persistent buffer keeps, for one result, if the
  /// tiling is persistent.
  SmallVector<int64_t> buffers;
};

/// Asks each scheduler in turn. One may give the nest another form.
Refusable<NestSchedule> chooseSchedule(Nest &nest, const Machine &machine);

class KernelBuilder;
/// One launch of a segment.
struct Stage {
  Nest nest;
  std::function<void(KernelBuilder &)> build;
};
/// The stages refer to the arguments.
SmallVector<Stage, 2> stagesOf(const Nest &nest, const NestSchedule &schedule,
                               const Machine &machine);
/// The stage of a nest that folds the results of another's parts.
Stage foldingStage(Nest nest, const Machine &machine);

/// Pointwise nests, reductions of any axes, and normalisations.
Refusable<NestSchedule> chooseRows(const Nest &nest, const Machine &machine,
                                   bool maySplit);
/// Refuses all but matmuls whose operands are in memory.
Refusable<NestSchedule> chooseMatmul(const Nest &nest, const Machine &machine);

/// Refuses all but thin matmuls whose long operand is computed, as from
/// quantised weights. It gives the nest one loop along K.
Refusable<NestSchedule> chooseDequantising(Nest &nest, const Machine &machine);

/// Whether it is a load, widened or not.
bool isInMemory(const Nest &nest, NodeId id);
/// Whether it sums products whose two sides each have a variable of their own.
bool isMatmul(const Nest &nest, const Node &node);

/// Whether the products of all of a nest's matmuls are marked `afn`, which lets
/// operands of f32 be cut to TF32.
bool allowsTf32(const Nest &nest);

/// `a` and `b`, if `sum` adds up `a * b`. Casts to f32 are skipped, since
/// tensor cores need none.
std::optional<std::pair<NodeId, NodeId>> matmulOperandsOf(const Nest &nest,
                                                          const Node &sum);

/// The nodes that depend on a reduction over `reduced`, with those themselves.
llvm::BitVector findLate(const Nest &nest, Variables reduced);

/// A nest whose blocks leave partial results, and the one that folds those.
struct TwoStages {
  Nest first, second;
  /// The variable of the first nest that says which part a block is.
  unsigned part;
};
/// Gives the parts' values of a node a buffer, which the first nest stores.
/// Returns the second's load of it. `col` is contiguous there.
NodeId passOn(TwoStages &stages, NodeId id, std::optional<unsigned> col);
TwoStages splitNest(const Nest &nest, const NestSchedule &schedule);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_SCHEDULE_H
