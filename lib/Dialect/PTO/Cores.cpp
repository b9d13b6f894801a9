//===- Cores.cpp - Which kind of core runs an op --------------------------===//

#include "tilewright/Dialect/PTO/Cores.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

namespace tilewright::pto {

/// The kind of core that alone has `pipe`, if one does.
static std::optional<KernelKind> coreWith(Pipe pipe) {
  if (pipe == Pipe::M || pipe == Pipe::MTE1 || pipe == Pipe::FIX)
    return KernelKind::Cube;
  return pipe == Pipe::V ? std::optional(KernelKind::Vector) : std::nullopt;
}

std::optional<KernelKind> coreOf(Operation *op) {
  if (auto section = dyn_cast<SectionOpInterface>(op))
    return section.getKind();
  if (auto fifo = dyn_cast<FifoOpInterface>(op))
    return fifo.getSide();
  if (isa<AicInitializePipeOp, AivInitializePipeOp>(op))
    return isa<AicInitializePipeOp>(op) ? KernelKind::Cube : KernelKind::Vector;
  if (auto flag = dyn_cast<FlagOpInterface>(op))
    return coreWith(coreWith(flag.getSrcPipe()) ? flag.getSrcPipe()
                                                : flag.getDstPipe());
  if (auto barrier = dyn_cast<BarrierOpInterface>(op))
    return coreWith(barrier.getPipe());
  auto work = dyn_cast<PipeOpInterface>(op);
  if (!work)
    return std::nullopt;
  // Of a move between the two, the source says who runs it.
  for (Type type : op->getOperandTypes())
    if (auto tile = dyn_cast<TileBufType>(type))
      return tile.getSpace() == AddressSpace::Vec ? KernelKind::Vector
                                                  : KernelKind::Cube;
  return coreWith(work.getPipe());
}

bool mixesCores(Operation *function) {
  if (getKernelKind(function))
    return false;
  std::optional<KernelKind> seen;
  return function
      ->walk<WalkOrder::PreOrder>([&](Operation *op) {
        std::optional<KernelKind> core = coreOf(op);
        if (!core)
          return WalkResult::advance();
        return std::exchange(seen, core).value_or(*core) == *core
                   ? WalkResult::skip()
                   : WalkResult::interrupt();
      })
      .wasInterrupted();
}

} // namespace tilewright::pto
