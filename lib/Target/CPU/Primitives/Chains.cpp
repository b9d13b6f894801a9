//===- Chains.cpp - Two operators in one loop -----------------------------===//

#include "Dispatch.h"

#include <functional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Chains.cpp"
#include <hwy/foreach_target.h>

#include "Lanes.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {
namespace {

template <typename Action>
Primitive withOperator(Function function, Action action) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (function) {
  case Function::Add:
    return action(std::plus());
  case Function::Sub:
    return action(std::minus());
  case Function::Mul:
    return action(std::multiplies());
  default:
    return action(std::divides());
  }
  // NOLINTEND(bugprone-branch-clone)
}

template <typename R>
Primitive chain(Function inner, Function outer, bool isLeft, Kind kind) {
  return withOperator(inner, [=]<typename Inner>(Inner) {
    return withOperator(outer, [=]<typename Outer>(Outer) {
      auto left = [](R a, R b, R c) { return Outer()(Inner()(a, b), c); };
      auto right = [](R a, R b, R c) { return Outer()(c, Inner()(a, b)); };
      constexpr bool isProduct = std::is_same_v<Outer, std::multiplies<>>;
      return isLeft ? eachLane<isProduct>(kind, left)
                    : eachLane<isProduct>(kind, right);
    });
  });
}

Primitive find(Function inner, Function outer, bool isLeft, Kind kind) {
  return (kind == Kind::F32 ? chain<float> : chain<double>)(inner, outer,
                                                            isLeft, kind);
}

} // namespace
} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::cpu {

Primitive findChain(Function inner, Function outer, bool isLeft, Kind kind,
                    InstructionSet set) {
  return TILEWRIGHT_VERSION(find, set)(inner, outer, isLeft, kind);
}

} // namespace tilewright::cpu
#endif
