//===- MadeUp.cpp - Arguments that nobody gave ----------------------------===//

#include "tilewright/Executor/MadeUp.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::exec {
namespace {

constexpr int64_t kPageBytes = 512;

/// The finaliser of SplitMix64: each bit of the result depends on all of `x`.
uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

Role both(Role a, Role b) {
  auto [low, high] = std::minmax(a, b);
  return low == Role::Extent && high == Role::Length ? Role::ExtentAndLength
                                                     : high;
}

/// Whether a `syncall` counts in this pointer, or in a view of it.
bool isCounter(Value memory) {
  return llvm::any_of(memory.getUsers(), [](Operation *user) {
    return isa<pto::SyncAllOp>(user) ||
           (isa<pto::AddPtrOp, pto::MakeTensorViewOp, pto::PartitionViewOp>(
                user) &&
            isCounter(user->getResult(0)));
  });
}

/// Whether a comparison decides only which barriers run. Those depend on the
/// plan, and made-up arguments must not.
bool onlyGuardsBarriers(Operation *comparison) {
  llvm::SmallSetVector<Operation *, 8> reached;
  reached.insert(comparison);
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i];
    if (isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
      reached.insert_range(op->getUsers());
    else if (op->getNumResults() > 0 || op->getNumRegions() == 0)
      return false;
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        if (!inner.hasTrait<pto::OnlyOrders>() &&
            !inner.hasTrait<OpTrait::IsTerminator>())
          return false;
  }
  return true;
}

Role roleOf(Value parameter) {
  bool isPointer = isa<pto::PtrType>(parameter.getType());
  if (isPointer && isCounter(parameter))
    return Role::Zeroed;
  Role role = Role::Other;
  llvm::SmallSetVector<Value, 8> derived;
  derived.insert(parameter);
  for (size_t i = 0; i < derived.size(); ++i)
    for (Operation *user : derived[i].getUsers())
      if (isa<func::CallOp, pto::LoadScalarOp>(user) ||
          (isa_and_nonnull<arith::ArithDialect>(user->getDialect()) &&
           !isa<arith::CmpIOp>(user)))
        derived.insert_range(user->getResults());
      else if (isPointer && i > 0 && isa<pto::AddPtrOp>(user))
        return Role::Zeroed;
      else if (!isPointer && isa<pto::MakeTensorViewOp>(user))
        role = both(role, Role::Extent);
      else if (!isPointer &&
               ((isa<arith::CmpIOp>(user) && !onlyGuardsBarriers(user)) ||
                isa<pto::HandleOpInterface>(user) ||
                user->getNumRegions() > 0 || user->getNumResults() == 0))
        role = both(role, Role::Length);
  return role;
}

} // namespace

std::vector<Role> findRoles(const pto::Kernel &kernel) {
  std::vector<Role> roles(kernel.parameters.size());
  for (pto::KernelCore core : kernel.cores)
    for (auto role = roles.begin();
         Value argument : core.function.getArguments())
      if (!pto::getIdentity(argument)) {
        *role = both(*role, roleOf(argument));
        ++role;
      }
  return roles;
}

int64_t Recipe::scalar(Role role) const {
  constexpr int64_t kExtent = 512, kRowsPerTrip = 16;
  if (role == Role::ExtentAndLength)
    return length * kRowsPerTrip;
  return role == Role::Extent ? kExtent : role == Role::Length ? length : other;
}

ArrayRef<Recipe> recipes() {
  static constexpr auto kRecipes =
      std::to_array<Recipe>({{2, 2, 1, 7, -1, 1},
                             {1, 1, 0, 3, 0.01, 1},
                             {16, 0, 1, 7, 0.01, 1},
                             {0, 0, 1, 7, 0.01, 1},
                             {8, 1, -3, 7, -1, 1},
                             {1, 0, 0, 1, 0.01, 0.1},
                             {2, 0, -30, 3, 0.01, 1},
                             {16, 0, 0, 15, 0.01, 1},
                             {1, 1, 120, 135, 0.01, 1},
                             {4, 0, 3, 3, 0.01, 1},
                             {1, 0, 1, 1, 0.01, 0.1},
                             {128, 0, 127, 127, 0.01, 1},
                             {2, 0, 0, 0, 0.01, 1},
                             {0, 0, 0, 0, 0.01, 1}});
  return kRecipes;
}

MadeUpBuffer::MadeUpBuffer(Type elementType, int64_t elements,
                           const Recipe &recipe, uint64_t seed)
    : element(elementType), real(Float64Type::get(elementType.getContext())),
      isScale(isa<pto::F8E8M0Type>(elementType)), recipe(recipe),
      seed(scramble(seed + 1)), bytes(elements * element.bytes()),
      ready(bytes / kPageBytes + 1) {
  using llvm::sys::Memory;
  std::error_code ignored;
  memory = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
      bytes + kPageBytes, nullptr, Memory::MF_READ | Memory::MF_WRITE,
      ignored));
}

void MadeUpBuffer::prepare(Interval range) {
  for (int64_t page = range.begin / kPageBytes; page * kPageBytes < range.end;
       ++page) {
    if (ready.test(page))
      continue;
    ready.set(page);
    for (int64_t at = page * kPageBytes; at < (page + 1) * kPageBytes;
         at += element.bytes()) {
      uint64_t random = scramble(seed + at);
      double fraction = static_cast<double>(random >> 40) / (1 << 24);
      // Bytes are quantised data, never indices.
      auto integer = static_cast<int64_t>(
          element.bytes() == 1
              ? random
              : recipe.lowIndex +
                    random % (recipe.highIndex - recipe.lowIndex + 1));
      Number number = {integer, recipe.lowReal + fraction * (recipe.highReal -
                                                             recipe.lowReal)};
      // Random bits would often be NaN, or scales that overflow every sum.
      if (element.isSmallFloat() && !element.isPair())
        number = element.convertFrom(
            real, {0, isScale ? 0.25 + fraction : number.real});
      element.store(data() + at, number);
    }
  }
}

} // namespace tilewright::exec
