//===- FindConstants.cpp - Which of a graph's loads may start early -------===//

#include "Regions.h"
#include "tilewright/Dialect/Tile/RingOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace tilewright::fusion {
#define GEN_PASS_DEF_FINDCONSTANTS
#include "tilewright/Fusion/Passes.h.inc"

namespace {

using namespace tile;

class Finder {
public:
  Finder(ProgramOp program, Regions &regions);
  void run();

private:
  /// The positions of the parameters whose loads would gain from starting
  /// early.
  SmallVector<unsigned> constantsOf(LaunchOp launch) const;
  /// Gives the launch a copy of its kernel with those, or with none a fence.
  void specialize(LaunchOp launch, const SmallVector<unsigned> &constants);

  ProgramOp program;
  Regions &regions;
  DenseSet<Value> written;
  std::map<std::pair<Operation *, SmallVector<unsigned>>, func::FuncOp>
      variants;
};

Finder::Finder(ProgramOp program, Regions &regions)
    : program(program), regions(regions) {
  for (const MemoryRegion &region : regions.of(program))
    if (region.isWritten)
      written.insert(BufferOp(region.buffer));
  for (CallOp call : program.getOps<CallOp>())
    written.insert_range(call.getInputs());
}

SmallVector<unsigned> Finder::constantsOf(LaunchOp launch) const {
  auto isStreamed = [](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return load && (load.isClipped() ? load.getOnce()
                                     : isa<scf::ForOp>(load->getParentOp()));
  };
  SmallVector<unsigned> constants;
  for (BlockArgument parameter : regions.kernelOf(launch).getArguments())
    if (Value argument = launch.getOperand(parameter.getArgNumber());
        argument.getDefiningOp<BufferOp>() && !written.contains(argument) &&
        llvm::any_of(parameter.getUsers(), isStreamed))
      constants.push_back(parameter.getArgNumber());
  return constants;
}

void Finder::specialize(LaunchOp launch,
                        const SmallVector<unsigned> &constants) {
  func::FuncOp kernel = regions.kernelOf(launch);
  func::FuncOp &variant = variants[{kernel, constants}];
  if (!variant) {
    variant = kernel.clone();
    regions.symbols.insert(variant, program->getIterator());
    for (unsigned position : constants)
      Role{.constant = true}.attachTo(variant.getArgument(position));
    if (auto builder = OpBuilder::atBlockBegin(&variant.front());
        constants.empty())
      PdlWaitOp::create(builder, variant.getLoc());
  }
  launch.setKernel(variant.getName());
}

void Finder::run() {
  // On each device, the first launch that always has blocks, and its grid.
  llvm::StringMap<std::pair<LaunchOp, Operation *>> fences;
  for (Operation *grid : gridsOf(program))
    for (LaunchOp launch : launchesOf(grid)) {
      if (!Guarantees::of(regions.kernelOf(launch)).pdl)
        continue;
      auto &[fence, fenced] = fences[launch.getPlace()];
      if (!fenced && !launch.getCount() && launch.getBlocks() > 0)
        std::tie(fence, fenced) = std::pair(launch, grid);
      SmallVector<unsigned> constants = constantsOf(launch);
      if (!fenced || fenced == grid || constants.empty())
        continue;
      if (fence)
        specialize(std::exchange(fence, {}), {});
      specialize(launch, constants);
    }
}

struct FindConstantsPass : impl::FindConstantsBase<FindConstantsPass> {
  void runOnOperation() override {
    Regions regions(getOperation());
    for (ProgramOp program : getOperation().getOps<ProgramOp>())
      if (program.getOrdered())
        Finder(program, regions).run();
    regions.removeUnusedKernels();
  }
};

} // namespace
} // namespace tilewright::fusion
