//===- RingOps.cpp - Writes warp specialisation, rings and PDL ------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "tilewright/Analysis/Polynomial.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {

using namespace tile;
using llvm::formatv;

LogicalResult KernelWriter::writeWarpSpecialize(WarpSpecializeOp op) {
  info.threads = threads + hw::kWarpGroupSize;
  line("tw::fenceForTensorCores();");
  line("tw::barrier<{0}, 2>();", info.threads);
  // Registers are dealt out in eights, and the producers need few.
  int64_t each = hw::kRegisters / info.threads / 8 * 8;
  int64_t few = threads > int64_t(2) * hw::kWarpGroupSize ? 32 : 40;
  int64_t many =
      (each * info.threads - few * hw::kWarpGroupSize) / threads / 8 * 8;
  bool moves =
      mayMoveRegisters && usesWarpGroups && threads > hw::kWarpGroupSize;
  line("if (threadIdx.x >= {0}) {{", threads);
  ++depth;
  if (moves)
    line("tw::giveUpRegisters<{0}>();", few);
  for (auto [number, warp] : llvm::enumerate(op.getWarps())) {
    line("if (threadIdx.x / 32 == {0}) {{", threads / hw::kWarpSize + number);
    if (failed(writeBlock(warp.front(), {})))
      return failure();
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
  Geometry geometry = op.getView().getGeometry();
  Polynomial::Term stride = Polynomial::of(op.getRowStride()).terms().front();
  TensorMap map = {cast<BlockArgument>(op.getBase()).getArgNumber(),
                   std::nullopt, stride.coefficient, geometry.elementBytes,
                   std::min<int64_t>(geometry.rows.extent, hw::kBoxRows)};
  for (Unknown factor : stride.atoms)
    map.strideParameter = cast<BlockArgument>(factor.value).getArgNumber();
  if (!llvm::is_contained(info.maps, map))
    info.maps.push_back(map);
  std::string source =
      formatv("{0}, {1}, map{2}", window(op), name(op.getBase()),
              llvm::find(info.maps, map) - info.maps.begin());
  if (op.getPrefetch())
    return line("tw::prefetch<{0}, {1}>({2});", view(op.getView()), map.boxRows,
                source);
  line("tw::fill<{0}, {1}, {2}, {3}>({4}, {5});", view(op.getView()),
       op.getFenced(), map.boxRows, op.getOnce(), name(op.getRing()), source);
}

bool KernelWriter::writeRingOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](RingOp ring) {
        line("tw::Ring<{0}, {1}> {2}({3}, {4});", ring.getSlots(),
             ring.getSlotBytes(), name(ring), placeInShared(ring), threads);
      })
      .Case([&](FillOp fill) { writeFill(fill); })
      .Case(
          [&](TakeOp take) { define(take, name(take.getRing()) + ".take()"); })
      .Case([&](ReleaseOp release) {
        line("{0}.release();", name(release.getRing()));
      })
      .Case([&](PingPongOp turn) {
        if (passesTurnEarly(op->getPrevNode()))
          return;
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
