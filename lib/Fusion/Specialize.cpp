//===- Specialize.cpp - Tells kernels what their launches guarantee -------===//

#include "LaunchRanges.h"
#include "Regions.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::fusion {
#define GEN_PASS_DEF_SPECIALIZE
#include "tilewright/Fusion/Passes.h.inc"

namespace {

using namespace tile;

/// On a parameter, while a kernel is chosen.
constexpr StringLiteral kValueAttrName = "value";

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

/// Whether some loop loads rows that are known to be misaligned.
bool hasUnalignedRows(LaunchOp launch, func::FuncOp kernel) {
  auto check = [&](PaddedLoadOp load) {
    auto buffer =
        launch.getOperand(cast<BlockArgument>(load.getBase()).getArgNumber())
            .getDefiningOp<BufferOp>();
    IndexRange stride = LaunchRanges(launch).of(load.getRowStride());
    bool isUnaligned = buffer.getOffset() % hw::kVectorBytes ||
                       (stride.low == stride.high &&
                        stride.low % elementsIn(load, hw::kVectorBytes));
    return WalkResult(failure(isUnaligned && load.getType().getDimSize(0) > 1 &&
                              load->getParentOfType<scf::ForOp>()));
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

struct SpecializePass : impl::SpecializeBase<SpecializePass> {
  using Base::Base;

  void runOnOperation() override {
    Regions regions(getOperation());
    DenseMap<std::tuple<Operation *, Attribute, Attribute>, func::FuncOp>
        variants;
    for (ProgramOp program : getOperation().getOps<ProgramOp>()) {
      DenseSet<uint64_t> written;
      for (const MemoryRegion &region : regions.of(program))
        if (region.isWritten)
          written.insert(BufferOp(region.buffer).getAllocation());
      SmallVector<Operation *> steps = stepsOf(program);
      for (auto [position, step] : llvm::enumerate(steps))
        for (LaunchOp launch : launchesOf(step)) {
          func::FuncOp kernel = regions.kernelOf(launch);
          DictionaryAttr facts = describe(launch, kernel, step, position);
          ArrayAttr arguments = describeArguments(launch, kernel, written);
          func::FuncOp &variant = variants[{kernel, facts, arguments}];
          if (!variant) {
            variant = makeVariant(kernel, facts, arguments);
            regions.symbols.insert(variant, program->getIterator());
          }
          launch.setKernel(variant.getName());
        }
    }
    regions.removeUnusedKernels();
  }

  DictionaryAttr describe(LaunchOp launch, func::FuncOp kernel, Operation *step,
                          size_t position) {
    Builder builder(launch);
    NamedAttrList facts;
    int64_t blocks = 0;
    for (LaunchOp sibling : launchesOf(step))
      blocks += static_cast<int64_t>(sibling.getBlocks());
    facts.set(kNameAttrName, builder.getStringAttr(nameOf(kernel)));
    MLIRContext *context = launch.getContext();
    facts.set(Guarantees::kName,
              GuaranteesAttr::get(
                  context, {.blocks = blocks,
                            .aliased = hasAliases(launch, kernel),
                            .unaligned = hasUnalignedRows(launch, kernel),
                            .pdl = overlap}));
    if (position < choices.size())
      facts.set(Config::kName,
                ConfigAttr::get(context, {.choice = choices[position]}));
    return facts.getDictionary(launch.getContext());
  }

  ArrayAttr describeArguments(LaunchOp launch, func::FuncOp kernel,
                              const DenseSet<uint64_t> &written) {
    Builder builder(launch);
    DenseSet<Value> wanted = findStrideParameters(kernel);
    SmallVector<Attribute> all;
    for (auto [parameter, argument] :
         llvm::zip(kernel.getArguments(), launch.getArguments())) {
      NamedAttrList facts;
      auto buffer = argument.getDefiningOp<BufferOp>();
      if (buffer && overlap && !written.contains(buffer.getAllocation()))
        facts.set(Role::kName,
                  RoleAttr::get(launch.getContext(), {.constant = true}));
      auto scalar = argument.getDefiningOp<ScalarOp>();
      if (scalar && strides && scalar.getValueAttr() &&
          wanted.contains(parameter) &&
          parameter.getType().isSignlessIntOrIndex())
        facts.set(kValueAttrName,
                  builder.getIntegerAttr(parameter.getType(),
                                         scalar.getValueAttr().getInt()));
      all.push_back(facts.getDictionary(launch.getContext()));
    }
    return builder.getArrayAttr(all);
  }

  static func::FuncOp makeVariant(func::FuncOp kernel, DictionaryAttr facts,
                                  ArrayAttr arguments) {
    func::FuncOp variant = kernel.clone();
    variant->setDiscardableAttrs(facts);
    variant.setArgAttrsAttr(arguments);
    auto builder = OpBuilder::atBlockBegin(&variant.front());
    for (BlockArgument parameter : variant.getArguments())
      if (Attribute value =
              variant.removeArgAttr(parameter.getArgNumber(), kValueAttrName))
        parameter.replaceAllUsesWith(arith::ConstantOp::create(
            builder, parameter.getLoc(), cast<TypedAttr>(value)));
    return variant;
  }
};

} // namespace
} // namespace tilewright::fusion
