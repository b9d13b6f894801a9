//===- OverlapVariants.cpp - Kernels for pointers that overlap ------------===//

#include "OverlapVariants.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Transforms/OverlapTest.h"

#include "mlir/IR/OperationSupport.h"

namespace tilewright {
namespace {

using func::FuncOp;
using Pairs = SmallVector<std::pair<unsigned, unsigned>>;

/// The positions of two pointers that are used, of which one is written.
Pairs findPairs(FuncOp raised) {
  tile::PointerUses uses(raised);
  auto isUsed = [&](Value pointer) {
    return uses.read.contains(pointer) || uses.written.contains(pointer);
  };
  Pairs pairs;
  for (BlockArgument a : raised.getArguments())
    for (BlockArgument b : raised.getArguments().take_front(a.getArgNumber()))
      if (isUsed(a) && isUsed(b) &&
          (uses.written.contains(a) || uses.written.contains(b)))
        pairs.emplace_back(b.getArgNumber(), a.getArgNumber());
  return pairs;
}

FuncOp buildTest(const pto::Kernel &kernel, FuncOp raised, const Pairs &pairs) {
  OpBuilder builder(raised.getContext());
  SmallVector<Type> types = {builder.getIndexType()};
  for (Type type : raised.getArgumentTypes())
    types.push_back(isa<tile::PtrType>(type) ? builder.getIndexType() : type);
  auto function =
      FuncOp::create(raised.getLoc(), raised.getName(),
                     builder.getFunctionType(types, builder.getI1Type()));
  Block *entry = function.addEntryBlock();

  // Each function of a cube and vector pair has its own views of a parameter.
  IRMapping arguments;
  std::vector<SmallVector<BlockArgument, 2>> parameters(types.size() - 1);
  for (const pto::KernelCore &core : kernel.cores) {
    size_t position = 0;
    for (BlockArgument parameter : FuncOp(core.function).getArguments())
      if (core.subBlock == 0 && !pto::getIdentity(parameter)) {
        parameters[position++].push_back(parameter);
        arguments.map(parameter, entry->getArgument(position));
      }
  }
  OverlapTest test(entry, arguments, entry->getArgument(0));
  for (auto [first, second] : pairs)
    for (BlockArgument a : parameters[first])
      for (BlockArgument b : parameters[second])
        test.add(a, b);
  Value overlap = test.finish();
  builder.setInsertionPointToEnd(entry);
  func::ReturnOp::create(builder, raised.getLoc(), overlap);
  return function;
}

} // namespace

OverlapVariants::OverlapVariants(ModuleOp original, ModuleOp raised)
    : module(ModuleOp::create(raised.getLoc())),
      tests(ModuleOp::create(raised.getLoc())) {
  // Raise has found these kernels already.
  SmallVector<pto::Kernel, 1> kernels = *pto::findKernels(original);
  for (auto [kernel, function] : llvm::zip(kernels, raised.getOps<FuncOp>())) {
    Pairs pairs = findPairs(function);
    if (pairs.empty())
      continue;
    tests->push_back(buildTest(kernel, function, pairs));
    FuncOp variant = function.clone();
    tile::Guarantees{.aliased = true}.attachTo(variant);
    module->push_back(variant);
  }
}

void OverlapVariants::addTo(ModuleOp lowered) {
  SymbolTable kernels(lowered), testsByName(*tests);
  for (FuncOp variant : llvm::make_early_inc_range(module->getOps<FuncOp>())) {
    auto kernel = kernels.lookup<FuncOp>(variant.getName());
    if (OperationEquivalence::isRegionEquivalentTo(
            &kernel.getBody(), &variant.getBody(),
            OperationEquivalence::IgnoreLocations))
      continue;
    OpBuilder builder(kernel);
    auto holder = ModuleOp::create(builder, kernel.getLoc());
    holder->setAttrs(module->getOperation()->getAttrs());
    Block *body = holder.getBody();
    testsByName.lookup(variant.getName())->moveBefore(body, body->end());
    variant->moveBefore(body, body->end());
    variant.setName((kernel.getName() + "_overlapping").str());
  }
}

} // namespace tilewright
