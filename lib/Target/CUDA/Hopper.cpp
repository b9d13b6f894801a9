//===- Hopper.cpp - Writes producers, rings and products ------------------===//

#include "Expressions.h"
#include "KernelWriter.h"
#include "tilewright/Analysis/Polynomial.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {
namespace {

using namespace tile;
using llvm::formatv;

/// Whether neighbours in memory differ in their row. The columns are the depth.
bool isAcrossDepth(ViewAttr view) { return view.getGeometry().rows.box > 1; }

/// A turn that is passed after a product need not wait for its result.
bool passesTurnEarly(Operation *product) {
  auto turn = isa_and_nonnull<MmaOp>(product)
                  ? dyn_cast<PingPongOp>(product->getNextNode())
                  : nullptr;
  return turn && turn.getPass() && !turn.getGroup();
}

/// A lambda that issues one `wgmma`, which must name each of its registers.
std::string wgmmaLambda(MmaOp op, StringRef sumsType) {
  int64_t cols = op.getType().getDimSize(1), next = 0;
  auto operands = [&](int64_t count) {
    return llvm::join(llvm::map_to_vector(llvm::seq(count),
                                          [&](int64_t) {
                                            return "%" + std::to_string(next++);
                                          }),
                      ", ");
  };
  std::optional<ViewAttr> lhs = op.getLhsView();
  std::string sums = operands(cols / 2), left = operands(lhs ? 1 : 4);
  std::string right = operands(1), keep = operands(1), transposes;
  if (lhs)
    transposes = isAcrossDepth(*lhs) ? "1, " : "0, ";
  else
    left = "{" + left + "}";
  transposes += isAcrossDepth(op.getRhsView().transposed()) ? "1" : "0";
  auto outputs = llvm::map_to_vector(llvm::seq(cols / 2), [](int64_t n) {
    return formatv("\"+f\"(d({0}, {1}))", n / 2 % 2, n / 4 * 2 + n % 2).str();
  });
  return formatv(
      R"([]({9} &d, {10} a, tw::u64 b, int keep) {{ asm volatile()"
      R"("{{ .reg .pred p; setp.ne.b32 p, {0}, 0; )"
      R"(wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} )"
      R"({{{3}}, {4}, {5}, p, 1, 1, {6}; }" : {7} : {8}, "l"(b), "r"(keep)); })",
      keep, cols, op.getFactorType().isF16() ? "f16" : "bf16", sums, left,
      right, transposes, llvm::join(outputs, ", "),
      lhs ? R"("l"(a))" : R"("r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))", sumsType,
      lhs ? "tw::u64" : "uint4");
}

} // namespace

void KernelWriter::writeProduct(MmaOp op) {
  std::string lhs = op.getLhsView() ? view(*op.getLhsView()) + ", " : "";
  std::string rhs = view(op.getRhsView().transposed());
  if (usesWarpGroups && isZero(op.getAddend()))
    line("{0} {1};", type(op), name(op));
  else
    declare(op->getResults(), op.getAddend());
  if (usesWarpGroups)
    line("tw::wgmma<{0}{1}, {2}, {7}>({3}, {4}, {5},\n{6});", lhs, rhs,
         !isZero(op.getAddend()), name(op), name(op.getLhs()),
         name(op.getRhs()), wgmmaLambda(op, type(op)), passesTurnEarly(op));
  else
    line("tw::mma<{0}, {1}{2}>({3}, {4}, {5});", typeName(op.getFactorType()),
         lhs, rhs, name(op), name(op.getLhs()), name(op.getRhs()));
}

LogicalResult KernelWriter::writeProducers(WarpSpecializeOp op) {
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
