//===- ResolveTarget.cpp - Settles the module's architecture --------------===//

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace tilewright {
#define GEN_PASS_DEF_RESOLVETARGET
#include "tilewright/Transforms/Passes.h.inc"

namespace {

struct ResolveTargetPass : impl::ResolveTargetBase<ResolveTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!arch.empty() && !hw::parseArch(arch)) {
      emitError(UnknownLoc::get(&getContext()), "unknown architecture '")
          << arch << "'; expected " << hw::kArchNames;
      return signalPassFailure();
    }
    if (!arch.empty())
      module->setDiscardableAttr(kTargetAttrName,
                                 StringAttr::get(&getContext(), arch));
    else if (auto device = module->getAttrOfType<StringAttr>("pto.device-spec");
             device && device.getValue().starts_with("Ascend950") &&
             !module->hasAttr(kTargetAttrName))
      module->setDiscardableAttr(kTargetAttrName,
                                 StringAttr::get(&getContext(), "a5"));

    // The parser gives `left` tiles a3's layout.
    if (getTarget(module).arch != hw::Arch::A5)
      return;
    AttrTypeReplacer replacer;
    replacer.addReplacement([](pto::TileBufType type) -> Type {
      pto::TileSpec spec = type.getSpec();
      if (spec.space == pto::AddressSpace::Left)
        spec.blockLayout = pto::BlockLayout::ColMajor;
      return pto::TileBufType::get(type.getContext(), spec);
    });
    replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
  }
};

} // namespace
} // namespace tilewright
