//===- VerifyFifos.cpp - The rules that span a FIFO's ops -----------------===//

#include "VerifyFifos.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
namespace {

using namespace pto;

/// Whether the epilogue turns an accumulator of `from` into a tile of `to`. A
/// null type is any that would do.
bool converts(PushQuant quant, Type from, Type to) {
  auto is = [](Type type, auto test) { return !type || test(type); };
  auto isF32 = llvm::IsaPred<Float32Type>;
  auto isF16 = llvm::IsaPred<Float16Type>;
  auto isBF16 = llvm::IsaPred<BFloat16Type>;
  auto isI32 = [](Type type) { return type.isInteger(32); };
  auto isI8 = [](Type type) { return type.isInteger(8); };
  switch (quant) {
    using enum PushQuant;
  case None:
    return !from || !to || from == to;
  case F32ToF16:
  case F32ToF16Scalar:
    return is(from, isF32) && is(to, isF16);
  case F32ToBF16:
  case F32ToBF16Scalar:
    return is(from, isF32) && is(to, isBF16);
  case I32ToI8Scalar:
  case I32ToI8Vector:
    return is(from, isI32) && is(to, isI8);
  case I32ToF16Scalar:
  case I32ToF16Vector:
    return is(from, isI32) && is(to, isF16);
  case I32ToBF16Scalar:
  case I32ToBF16Vector:
    return is(from, isI32) && is(to, isBF16);
  case F32ToI8Scalar:
  case F32ToI8Vector:
    return is(from, isF32) && is(to, isI8);
  case F32ToHiF8Scalar:
    return is(from, isF32) && is(to, llvm::IsaPred<HiF8Type>);
  case F32ToF8Scalar:
    return is(from, isF32) && is(to, llvm::IsaPred<Float8E4M3FNType>);
  }
  llvm_unreachable("unknown conversion");
}

bool isOfLayout(TileBufType tile, PushLayout layout) {
  bool rowMajor = tile.getSpec().blockLayout == BlockLayout::RowMajor;
  return rowMajor == (layout == PushLayout::ND) &&
         tile.isBoxed() == (layout == PushLayout::NZ);
}

LogicalResult verifyEpilogue(FifoOpInterface use, PushEpilogueAttr epilogue) {
  if (!use.getEntry())
    return success();
  auto tile = dyn_cast<TileBufType>(use.getEntry().getType());
  if (!tile)
    return use.emitOpError(
        "expects a tile, since its FIFO has an acc_push_epilogue");
  Type type = tile.getElementType();
  StringRef quant = stringifyEnum(epilogue.getQuant());
  if (!use.isProducer()) {
    if (!converts(epilogue.getQuant(), {}, type))
      return use.emitOpError("takes a tile of ")
             << type << ", which " << quant << " does not make";
    if (!isOfLayout(tile, epilogue.getLayout()))
      return use.emitOpError("expects the layout that ")
             << stringifyEnum(epilogue.getLayout()) << " makes, but takes "
             << Type(tile);
    return success();
  }
  if (!converts(epilogue.getQuant(), type, {}))
    return use.emitOpError("sends a tile of ")
           << type << ", which " << quant << " does not take";
  if ((epilogue.scalesByScalar() || epilogue.scalesByVector()) &&
      (use->getNumOperands() == 1 ||
       use.findInit()->hasAttr(kFrontendIdAttrName)) &&
      findQuantSetters(use).empty())
    return use.emitOpError("needs a 'pto.set_quant_")
           << (epilogue.scalesByScalar() ? "scalar" : "vector") << "' with id "
           << use.getId()
           << " before it on every path, since its FIFO converts by " << quant;
  return success();
}

LogicalResult verifyUse(FifoOpInterface use, FifoInitOpInterface init) {
  if (!(init.getDirMask() & (use.isCubeToVector() ? 1 : 2)))
    return use.emitOpError("goes against the FIFO's dir_mask of ")
           << unsigned(init.getDirMask());
  if (std::optional<bool> whole = init.getNosplit();
      whole && *whole != (use.getSplit() == 0))
    return use.emitOpError("expects a split of ")
           << (*whole ? "0" : "1 to 4")
           << ", since its FIFO has nosplit = " << (*whole ? "true" : "false")
           << ", but has " << unsigned(use.getSplit());

  Value entry = use.getEntry(), slots = init.getGlobalSlots();
  if (entry && isa<TensorViewType>(entry.getType())) {
    if (!slots || !isa<TensorViewType>(slots.getType()))
      return use.emitOpError(
          "passes a view, so its FIFO needs a tensor view of a slot");
    if (entry.getType() != slots.getType())
      return use.emitOpError("expects its FIFO's slot type, ")
             << slots.getType() << ", but has " << entry.getType();
    if (use.getSplit() > 2)
      return use.emitOpError("expects a split from 0 to 2 for a view, but has ")
             << unsigned(use.getSplit());
  } else if (entry && !(use.isCubeToVector() ? init.getC2vConsumerBuf()
                                             : init.getV2cConsumerBuf())) {
    return use.emitOpError(
        "passes a tile, so its FIFO needs a consumer buffer");
  }
  return init.getEpilogue() ? verifyEpilogue(use, init.getEpilogue())
                            : success();
}

/// A FIFO carries whole tiles or halves, but not both.
LogicalResult verifySplits(ArrayRef<FifoOpInterface> uses) {
  for (FifoOpInterface use : uses) {
    FifoOpInterface first = uses.front();
    if ((use.getSplit() == 0) == (first.getSplit() == 0))
      continue;
    InFlightDiagnostic error =
        use.emitOpError("has a split of ")
        << unsigned(use.getSplit())
        << ", but a FIFO cannot mix 0 with the other splits";
    error.attachNote(first.getLoc())
        << "here it is " << unsigned(first.getSplit());
    return error;
  }
  return success();
}

LogicalResult verifyFunction(FunctionOpInterface function, bool &hasFifos) {
  DenseSet<int64_t> ids;
  std::array<int64_t, 2> flags = {};
  auto declare = [&](FifoInitOpInterface init) -> LogicalResult {
    std::optional<KernelKind> kind = getKernelKind(init);
    if (!kind && init->getNumResults() == 0)
      return init.emitOpError(
          "must be in a function with a pto.kernel_kind, or in a section");
    bool isCube = kind == KernelKind::Cube;
    if (!ids.insert(2 * int64_t(init.getId()) + isCube).second)
      return init.emitOpError("repeats the id ") << init.getId();
    flags[isCube] += countFlags(init);
    if (flags[isCube] > hw::kCrossCoreFlags)
      return init.emitOpError("brings this core's FIFOs to ")
             << flags[isCube] << " flags, but it has " << hw::kCrossCoreFlags;
    hasFifos = true;
    return success();
  };
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    if (auto init = dyn_cast<FifoInitOpInterface>(op))
      return declare(init);
    auto use = dyn_cast<FifoOpInterface>(op);
    if (!use)
      return success();
    FifoInitOpInterface init = use.findInit();
    if (!init && llvm::any_of(op->getOperandTypes(), llvm::IsaPred<FifoType>))
      return op->emitOpError(
          "expects a FIFO that comes straight from its declaration");
    if (!init)
      return op->emitOpError("uses FIFO ")
             << use.getId() << ", which this function has not initialised";
    return verifyUse(use, init);
  });
  return failure(result.wasInterrupted());
}

LogicalResult verifyLink(const FifoLink &link) {
  for (const FifoEnd &end : link.ends)
    if (failed(verifySplits(end.uses)))
      return failure();
  if (!link.isPair())
    return success();
  FifoEnd cube = link.ends[0], vector = link.ends[1];
  if (vector.isCube())
    std::swap(cube, vector);
  if (failed(verifySplits(llvm::to_vector(
          llvm::concat<FifoOpInterface>(cube.uses, vector.uses)))))
    return failure();
  PushEpilogueAttr epilogue = cube.init.getEpilogue();
  if (epilogue != vector.init.getEpilogue()) {
    InFlightDiagnostic error = vector.init.emitOpError(
        "expects the same acc_push_epilogue as at the cube end");
    error.attachNote(cube.init.getLoc()) << "the cube end is here";
    return error;
  }
  if (!epilogue)
    return success();
  // What the cube core converts to is known from the pops alone.
  auto pops = llvm::make_filter_range(vector.uses, [](FifoOpInterface use) {
    return use.getAction() == FifoAction::Pop;
  });
  if (pops.empty())
    return vector.init.emitOpError(
        "has an acc_push_epilogue, so it needs a pop to give the type of "
        "the converted tile, but has none");
  for (FifoOpInterface pop : pops)
    for (FifoOpInterface push : cube.uses) {
      Type from = elementTypeOf(push.getEntry().getType()),
           to = elementTypeOf(pop.getEntry().getType());
      if (!converts(epilogue.getQuant(), from, to))
        return pop.emitOpError("expects a tile of ")
               << from
               << ", which the cube core sends unconverted, but takes one of "
               << to;
    }
  return success();
}

} // namespace

LogicalResult verifyFifos(ModuleOp module) {
  bool valid = true, hasFifos = false;
  for (auto function : module.getOps<FunctionOpInterface>())
    valid &= succeeded(verifyFunction(function, hasFifos));
  if (!valid || !hasFifos)
    return success(valid);
  FifoLinks links(module);
  for (const FifoLink &link : links.all())
    valid &= succeeded(verifyLink(link));
  return success(valid);
}

} // namespace tilewright
