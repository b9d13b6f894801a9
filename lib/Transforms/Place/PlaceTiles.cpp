//===- PlaceTiles.cpp - From open tiles to Ascend's cores -----------------===//
//
// Raise already turns mutable tiles with valid shapes into whole values with
// masks, on which each choice is a question about one definition and its uses.
// So an open kernel is raised, and then written again:
//
//   Expand    rewrites what the cores lack in what they have;
//   Division  says which core does what, and what passes between them;
//   Cube and Vector each write one function;
//   Tidy      removes the copies that can go.
//
//===----------------------------------------------------------------------===//

#include "CoreWriter.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"

namespace tilewright {
#define GEN_PASS_DEF_PLACETILES
#include "tilewright/Transforms/Passes.h.inc"

namespace placing {
namespace {

/// Each takes two of the 16 flags between a block's cores.
constexpr size_t kMostFifos = 8;

/// With two slots, one core fills the next while the other still reads. On a3
/// they are in global memory, and so cost nothing on chip.
Fifos sizeFifos(const Division &division) {
  const hw::Target &target = getTarget(division.function);
  auto poppedBytes = [&](Value tile, bool toVector) {
    return tile::bytesOf(tile) /
           (toVector && division.isHalved() ? hw::kVectorCoresPerCube : 1);
  };
  std::array<int64_t, 2> totals = {};
  for (auto [tile, crossing] : division.crossings)
    totals[crossing.toVector] += poppedBytes(tile, crossing.toVector);
  Fifos fifos;
  for (auto [tile, crossing] : division.crossings) {
    int64_t bytes = poppedBytes(tile, crossing.toVector);
    if (target.arch == hw::Arch::A3) {
      fifos.all.push_back({tile::bytesOf(tile), 2, bytes, fifos.bytesOfBlock});
      fifos.bytesOfBlock += 2 * tile::bytesOf(tile);
      continue;
    }
    int64_t room =
        target.memory(crossing.toVector ? hw::Space::Vec : hw::Space::Mat)
            .capacity;
    bool repeats =
        tile.getParentRegion()->getParentOfType<LoopLikeOpInterface>();
    int64_t slots = repeats && 4 * totals[crossing.toVector] <= room ? 2 : 1;
    fifos.all.push_back({bytes, slots, slots * bytes, 0});
  }
  return fifos;
}

func::FuncOp declare(func::FuncOp raised, const Twine &name,
                     pto::KernelKind kind, int64_t slotBytes) {
  OpBuilder builder(raised);
  MLIRContext *context = raised.getContext();
  auto function = func::FuncOp::create(builder, raised.getLoc(), name.str(),
                                       builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  auto pointerTo = [&](Type element) {
    return pto::PtrType::get(context, element, pto::AddressSpace::GM);
  };
  for (Value parameter : raised.getArguments()) {
    auto pointer = dyn_cast<tile::PtrType>(parameter.getType());
    body->addArgument(pointer ? pointerTo(pointer.getElementType())
                              : parameter.getType(),
                      parameter.getLoc());
  }
  if (slotBytes) {
    body->addArgument(
        pointerTo(builder.getF32Type()),
        NameLoc::get(builder.getStringAttr("fifo_slots"), raised.getLoc()));
    function->setDiscardableAttr(pto::kSlotBytesAttrName,
                                 builder.getI64IntegerAttr(slotBytes));
  }
  function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));
  function->setDiscardableAttr(pto::kKernelKindAttrName,
                               pto::KernelKindAttr::get(context, kind));
  return function;
}

LogicalResult check(const Division &division) {
  func::FuncOp raised = division.function;
  if (division.crossings.size() > kMostFifos)
    return refuse(raised, "over " + Twine(kMostFifos) +
                              " tiles pass between its matmuls and its other "
                              "ops");
  // Both of a3's vector cores push, so they must compute the same.
  bool repeats = getTarget(raised).arch == hw::Arch::A3 && !division.isHalved();
  if (repeats &&
      llvm::any_of(division.crossings.values(),
                   [](const Crossing &each) { return !each.toVector; }) &&
      llvm::any_of(raised.getArguments(), [&](Value each) {
        return isa<tile::PtrType>(each.getType()) && division.isUpdated(each);
      }))
    return refuse(raised, "it loads what it stores, and its rows cannot be "
                          "parted between the vector cores");
  return success();
}

LogicalResult place(func::FuncOp raised) {
  if (failed(expand(raised)))
    return failure();
  Division division(raised);
  if (failed(check(division)))
    return failure();
  Fifos fifos = sizeFifos(division);
  bool isPair = !fifos.all.empty();
  auto nameOf = [&](bool isCube) {
    return (raised.getName() + (!isPair  ? ""
                                : isCube ? "_cube"
                                         : "_vector"))
        .str();
  };
  for (bool isCube : {true, false}) {
    if (!isPair && isCube != division.hasMatmuls)
      continue;
    func::FuncOp function =
        declare(raised, nameOf(isCube),
                isCube ? pto::KernelKind::Cube : pto::KernelKind::Vector,
                fifos.bytesOfBlock);
    if (failed((isCube ? writeCube : writeVector)(division, function, fifos,
                                                  nameOf(!isCube))))
      return failure();
    tidy(function);
    if (function
            .walk([](UnrealizedConversionCastOp unknown) -> WalkResult {
              return unknown->getNumOperands()
                         ? success()
                         : refuse(unknown, "a matmul depends on this number, "
                                           "which only a vector core has");
            })
            .wasInterrupted())
      return failure();
  }
  raised.erase();
  return success();
}

struct PlaceTilesPass : impl::PlaceTilesBase<PlaceTilesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!pto::hasOpenTiles(module))
      return markAllAnalysesPreserved();
    OpPassManager before(ModuleOp::getOperationName()), after(before);
    before.addPass(createRaise({.clips = true}));
    after.addPass(createResolveTarget());
    if (failed(runPipeline(before, module)))
      return signalPassFailure();
    for (func::FuncOp raised : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (failed(place(raised)))
        return signalPassFailure();
    if (failed(runPipeline(after, module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace placing
} // namespace tilewright
