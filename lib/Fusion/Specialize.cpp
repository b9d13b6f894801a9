//===- Specialize.cpp - Tells kernels what their launches guarantee -------===//

#include "LaunchRanges.h"
#include "Regions.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::fusion {
#define GEN_PASS_DEF_SPECIALIZE
#include "tilewright/Fusion/Passes.h.inc"

namespace {

using namespace tile;

DenseSet<Value> findStrideParameters(func::FuncOp kernel) {
  DenseSet<Value> found;
  kernel.walk([&](Operation *op) {
    if (!WindowAccess::of(op))
      return;
    for (WindowAccess access{op}; unsigned axis : {0, 1})
      if (Polynomial stride = Polynomial::of(access.stride(axis));
          access.extent(axis) > 1)
        for (const Polynomial::Term &term : stride.terms())
          for (Unknown factor : term.atoms)
            found.insert(factor.value);
  });
  return found;
}

/// What the launch's arguments make of each step in an offset, such as the
/// stride in `row * stride + column`.
SmallVector<int64_t> stridesIn(Value offset, LaunchOp launch) {
  SmallVector<int64_t> strides;
  for (Polynomial sum = Polynomial::of(offset);
       const Polynomial::Term &term : sum.terms())
    for (Unknown factor : term.atoms)
      if (IndexRange range = LaunchRanges(launch).of(factor.value);
          term.atoms.size() == 2 && range.low == range.high)
        strides.push_back(term.coefficient * range.low);
  return strides;
}

/// Whether some loop loads rows that are known to be misaligned. Beside a
/// matmul, a single row is too small to matter.
bool hasUnalignedRows(LaunchOp launch, func::FuncOp kernel) {
  bool multiplies = kernel.walk([](DotOp) { return WalkResult::interrupt(); })
                        .wasInterrupted();
  auto check = [&](PaddedLoadOp load) {
    bool isRow = load.getType().getDimSize(0) == 1;
    if (!load->getParentOfType<scf::ForOp>() || (isRow && multiplies))
      return WalkResult::advance();
    auto buffer =
        launch.getOperand(cast<BlockArgument>(load.getBase()).getArgNumber())
            .getDefiningOp<BufferOp>();
    SmallVector<int64_t> strides = stridesIn(load.getOffset(), launch);
    if (IndexRange stride = LaunchRanges(launch).of(load.getRowStride());
        !isRow)
      strides.assign(stride.low == stride.high, stride.low);
    return WalkResult(failure(buffer.getOffset() % hw::kVectorBytes ||
                              llvm::any_of(strides, [&](int64_t stride) {
                                return stride %
                                       elementsIn(load, hw::kVectorBytes);
                              })));
  };
  return kernel.walk(check).wasInterrupted();
}

bool hasAliases(LaunchOp launch, func::FuncOp kernel) {
  SmallVector<std::pair<BufferOp, bool>> buffers;
  for (auto [parameter, argument] :
       llvm::zip(kernel.getArguments(), launch.getArguments()))
    if (auto buffer = argument.getDefiningOp<BufferOp>();
        buffer && !parameter.use_empty()) {
      bool isWritten = llvm::any_of(parameter.getUsers(), [](Operation *user) {
        return writesGlobal(user);
      });
      for (auto [other, isOtherWritten] : buffers)
        if ((isWritten || isOtherWritten) && buffer.overlaps(other))
          return true;
      buffers.emplace_back(buffer, isWritten);
    }
  return false;
}

/// All that tells one variant of a kernel from another.
struct Facts {
  func::FuncOp kernel;
  Guarantees guarantees;
  int64_t choice;
  /// Of each parameter: whether nothing writes it, or the stride that it is.
  SmallVector<bool> areConstant = {};
  SmallVector<std::optional<int64_t>> values = {};

  bool operator==(const Facts &) const = default;
};

func::FuncOp makeVariant(Facts facts) {
  func::FuncOp variant = facts.kernel.clone();
  facts.guarantees.attachTo(variant);
  // A kernel that fusion has cut is already launched with all its parts.
  Config{.choice = facts.choice}.attachTo(variant);
  auto builder = OpBuilder::atBlockBegin(&variant.front());
  for (auto [parameter, isConstant, value] :
       llvm::zip(variant.getArguments(), facts.areConstant, facts.values)) {
    Role{.constant = isConstant}.attachTo(parameter);
    if (value)
      parameter.replaceAllUsesWith(arith::ConstantOp::create(
          builder, parameter.getLoc(),
          builder.getIntegerAttr(parameter.getType(), *value)));
  }
  return variant;
}

struct SpecializePass : impl::SpecializeBase<SpecializePass> {
  using Base::Base;

  void runOnOperation() override {
    Regions regions(getOperation());
    for (ProgramOp program : getOperation().getOps<ProgramOp>())
      program.getOrdered() ? passOptionsOn(program, regions)
                           : specialize(program, regions);
    regions.removeUnusedKernels();
  }

  int64_t choiceFor(Operation *grid) const {
    auto origin = static_cast<size_t>(originOf(grid));
    return origin < choices.size() ? choices[origin] : 0;
  }

  /// Launches that share a kernel share the last one's choice.
  void passOptionsOn(ProgramOp program, const Regions &regions) const {
    for (LaunchOp launch : launchesOf(program)) {
      func::FuncOp kernel = regions.kernelOf(launch);
      Guarantees guarantees = Guarantees::of(kernel);
      guarantees.pdl = overlap;
      guarantees.attachTo(kernel);
      Config config = Config::of(kernel);
      config.choice = choiceFor(launch);
      config.attachTo(kernel);
    }
  }

  void specialize(ProgramOp program, Regions &regions) const {
    DenseSet<uint64_t> written;
    for (const MemoryRegion &region : regions.of(program))
      if (region.isWritten)
        written.insert(BufferOp(region.buffer).getAllocation());
    for (auto [position, launch] : llvm::enumerate(launchesOf(program))) {
      launch.setLabel(labelOf(launch));
      if (!launch.getOrigins())
        launch.setOrigins(ArrayRef<int64_t>(static_cast<int64_t>(position)));
    }
    std::vector<std::pair<Facts, func::FuncOp>> variants;
    for (Operation *grid : gridsOf(program))
      for (LaunchOp launch : launchesOf(grid)) {
        Facts facts = describe(launch, regions.kernelOf(launch), grid, written);
        auto same = llvm::find_if(
            variants, [&](const auto &each) { return each.first == facts; });
        if (same == variants.end()) {
          same = variants.emplace(same, facts, makeVariant(facts));
          regions.symbols.insert(same->second, program->getIterator());
        }
        launch.setKernel(same->second.getName());
      }
  }

  Facts describe(LaunchOp launch, func::FuncOp kernel, Operation *grid,
                 const DenseSet<uint64_t> &written) const {
    Facts facts = {kernel,
                   {.aliased = hasAliases(launch, kernel),
                    .unaligned = hasUnalignedRows(launch, kernel),
                    .pdl = overlap},
                   choiceFor(grid)};
    for (LaunchOp sibling : launchesOf(grid))
      facts.guarantees.blocks += static_cast<int64_t>(sibling.getBlocks());
    DenseSet<Value> wanted = findStrideParameters(kernel);
    for (auto [parameter, argument] :
         llvm::zip(kernel.getArguments(), launch.getArguments())) {
      auto buffer = argument.getDefiningOp<BufferOp>();
      facts.areConstant.push_back(buffer && overlap &&
                                  !written.contains(buffer.getAllocation()));
      auto scalar = argument.getDefiningOp<ScalarOp>();
      bool isKnown = scalar && strides && wanted.contains(parameter) &&
                     parameter.getType().isSignlessIntOrIndex();
      facts.values.emplace_back(isKnown ? scalar.getValue() : std::nullopt);
    }
    return facts;
  }
};

} // namespace
} // namespace tilewright::fusion
