//===- RingOps.cpp - Writes warp specialisation, rings and PDL ------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "tilewright/Analysis/Polynomial.h"
#include "tilewright/Heuristics/Registers.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {

using namespace tile;
using llvm::formatv;

namespace {

/// The blocks that fill a ring together.
int64_t blocksOf(Value ring) {
  auto op = ring.getDefiningOp<RingOp>();
  return op && op.getMulticast()
             ? Config::of(op->getParentOfType<func::FuncOp>()).cluster
             : 1;
}

bool hasReadSlots(RingOp ring) {
  return llvm::any_of(ring->getUsers(), [](Operation *take) {
    return isa<TakeOp>(take) && isReadByThreads(take->getResult(0));
  });
}

/// The map of a `tile.fill` or a `tile.store_async`.
TensorMap mapOf(Operation *op) {
  Polynomial::Term stride = Polynomial::of(op->getOperand(2)).terms().front();
  TensorMap map = {cast<BlockArgument>(op->getOperand(0)).getArgNumber(),
                   std::nullopt, stride.coefficient};
  for (Unknown factor : stride.atoms)
    map.strideParameter = cast<BlockArgument>(factor.value).getArgNumber();
  if (auto store = dyn_cast<StoreAsyncOp>(op)) {
    map.elementBytes = bytesOf(store.getValue(), 1);
    map.rows = map.boxRows = StoreRingOp::kRows;
    map.cols = store.getValue().getType().getDimSize(1);
    return map;
  }
  auto fill = cast<FillOp>(op);
  Geometry geometry = fill.getView().getGeometry();
  map.elementBytes = geometry.elementBytes;
  map.rows = geometry.rows.extent;
  map.boxRows =
      std::min<int64_t>(map.rows, hw::kBoxRows) / blocksOf(fill.getRing());
  // A wrong guess only sends the partial windows through `cp.async`.
  int64_t unit = hw::kVectorBytes / map.elementBytes;
  map.cols = geometry.cols.extent +
             llvm::mod(Polynomial::of(fill.getCols()).constantTerm(), unit);
  return map;
}

/// The rows of the boxes for an op's partial windows, or all if it has none.
int64_t edgeRowsOf(Operation *op, int64_t rows) {
  auto fill = dyn_cast<FillOp>(op);
  bool isWhole =
      !fill || fill.getPrefetch() || constantOf(fill.getRows()) >= rows;
  return isWhole ? rows : hw::edgeBoxRows(rows);
}

bool usesMap(Operation *op) {
  auto fill = dyn_cast<FillOp>(op);
  return fill ? fill.getTma() : isa<StoreAsyncOp>(op);
}

} // namespace

std::pair<std::string, std::string> KernelWriter::mapFor(Operation *op) {
  auto nameOf = [&](const TensorMap &map) -> std::string {
    if (!llvm::is_contained(info.maps, map))
      info.maps.push_back(map);
    return formatv("map{0}", llvm::find(info.maps, map) - info.maps.begin());
  };
  TensorMap map = mapOf(op), edge = map;
  int64_t edgeRows = edgeRowsOf(op, map.rows);
  if (edgeRows < map.rows)
    edge.boxRows = edgeRows;
  std::string names = nameOf(map);
  if (auto fill = dyn_cast<FillOp>(op); fill && !fill.getPrefetch())
    names += ", " + nameOf(edge);
  return {alias("Map", formatv("tw::MapShape<{0}, {1}, {2}, {3}>", map.rows,
                               map.cols, map.boxRows, edgeRows)),
          names};
}

LogicalResult KernelWriter::writeWarpSpecialize(WarpSpecializeOp op) {
  info.threads = threads + hw::kWarpGroupSize;
  if (Config config = Config::of(function); config.slots > 0)
    info.sharedBytes =
        std::max(info.sharedBytes,
                 getTarget(function).memory(hw::Space::Shared).capacity /
                     (std::max<int64_t>(config.residents, 1) + 1));
  function.walk([&](Operation *each) {
    if (usesMap(each))
      mapFor(each);
  });
  for (size_t number = 0; number < info.maps.size(); ++number)
    line("if (threadIdx.x == {0}) tw::prefetchMap(map{1});", threads, number);
  line("tw::fenceProxies();");
  line("tw::barrier<{0}, 2>();", info.threads);
  if (llvm::any_of(function.getOps<RingOp>(),
                   [](RingOp ring) { return blocksOf(ring) > 1; }))
    line("tw::startCluster();");
  constexpr int64_t kMostRegisters = 232;
  auto [each, few, many] = shareRegisters(
      threads, std::max<int64_t>(Config::of(function).residents, 1));
  bool moves = mayMoveRegisters && usesWarpGroups && each < kMostRegisters;
  line("if (tw::warpNumber() >= {0}) {{", threads / hw::kWarpSize);
  ++depth;
  if (moves)
    line("tw::giveUpRegisters<{0}>();", few);
  for (auto [number, warp] : llvm::enumerate(op.getWarps())) {
    line("if (tw::warpNumber() == {0}) {{", threads / hw::kWarpSize + number);
    if (failed(writeBlock(warp.front(), {})))
      return failure();
    llvm::SmallSetVector<Value, 2> shared;
    warp.walk([&](FillOp fill) {
      if (blocksOf(fill.getRing()) > 1 && shared.insert(fill.getRing()))
        line("  {0}.drain();", name(fill.getRing()));
    });
    line("}");
  }
  line("return tw::finishProducing();");
  --depth;
  line("}");
  if (moves)
    line("tw::takeRegisters<{0}>();", many);
  return success();
}

void KernelWriter::writeFill(FillOp op) {
  if (!op.getTma())
    return line("tw::fill<{0}, {1}>({2}, {3});", view(op.getView()),
                op.getFenced(), name(op.getRing()), window(op));
  auto [shape, map] = mapFor(op);
  std::string source =
      formatv("{0}, {1}, {2}", window(op), name(op.getBase()), map);
  if (op.getPrefetch())
    return line("tw::prefetch<{0}, {1}>({2});", view(op.getView()), shape,
                source);
  line("tw::fill<{0}, {1}, {2}, {3}>({4}, {5});", view(op.getView()),
       op.getFenced(), shape, op.getOnce(), name(op.getRing()), source);
}

bool KernelWriter::writeRingOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](RingOp ring) {
        line("tw::Ring<{0}, {1}, {2}, {3}> {4}({5}, {6});", ring.getSlots(),
             ring.getSlotBytes(), blocksOf(ring), hasReadSlots(ring),
             name(ring), placeInShared(ring), threads);
      })
      .Case([&](FillOp fill) { writeFill(fill); })
      .Case(
          [&](TakeOp take) { define(take, name(take.getRing()) + ".take()"); })
      .Case([&](ReleaseOp release) {
        line("{0}.release({1});", name(release.getRing()),
             release.getEnabled() ? name(release.getEnabled()) : "");
      })
      .Case([&](StoreRingOp ring) {
        line("tw::StoreRing<{0}> {1}({2});", ring.getSlots(), name(ring),
             placeInShared(ring));
      })
      .Case([&](StoreAsyncOp store) {
        auto [shape, map] = mapFor(op);
        line("tw::storeAsync<{0}>({1}, {2}, {3}, {4}, {5});", shape,
             name(store.getRing()), name(store.getValue()), window(op),
             name(store.getBase()), map);
      })
      .Case([&](MmaWaitOp wait) {
        line("tw::waitForMmas<{0}>({1});", wait.getPending(),
             StringRef(list(wait.getSums())).ltrim(", "));
      })
      .Case([&](PingPongOp turn) {
        std::optional<uint32_t> group = turn.getGroup();
        line("{0}tw::{1}Turn();",
             group ? formatv("if (tw::warpGroup() == {0}) ", *group).str() : "",
             turn.getPass() ? "pass" : "await");
      })
      .Case([&](PdlWaitOp) { line("tw::pdlWait();"); })
      .Case([&](PdlTriggerOp) { line("tw::pdlTrigger();"); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::cuda
