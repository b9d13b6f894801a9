//===- MadeUp.h - Arguments that nobody gave ------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_MADEUP_H
#define TILEWRIGHT_EXECUTOR_MADEUP_H

#include "tilewright/Executor/Executor.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/Support/Memory.h"

namespace tilewright::exec {

/// What a parameter is used for.
enum class Role : uint8_t {
  Other,
  /// It only says how large a tensor is, so it is best made large.
  Extent,
  /// It bounds a loop or a valid shape, or decides a branch.
  Length,
  /// Both, as a count of rows often is.
  ExtentAndLength,
  /// It must hold zeros: it is the counter of a `syncall`, or has the offsets
  /// of other ranks, which must all be this one.
  Zeroed
};
std::vector<Role> findRoles(const pto::Kernel &kernel);

/// The ranges that made-up values come from.
struct Recipe {
  /// Integer scalars, by role.
  int64_t length, other;
  /// Elements that may be indices or lengths, both ends included.
  int64_t lowIndex, highIndex;
  double lowReal, highReal;

  int64_t scalar(Role role) const;
};

/// In the order to try them. No one recipe suits all kernels: offsets must stay
/// in range, and yet lengths must be large enough for loops to run.
ArrayRef<Recipe> recipes();

/// A buffer whose seeded contents are made a page at a time, as the kernel
/// reaches them, so that a huge weight matrix costs only what is read.
class MadeUpBuffer {
public:
  MadeUpBuffer(Type elementType, int64_t elements, const Recipe &recipe,
               uint64_t seed);

  /// Null if the host has no room.
  std::byte *data() { return static_cast<std::byte *>(memory.base()); }
  int64_t size() const { return bytes; }
  /// Must come before each access.
  void prepare(Interval range);

private:
  Element element, real;
  bool isScale;
  Recipe recipe;
  uint64_t seed;
  int64_t bytes;
  llvm::sys::OwningMemoryBlock memory;
  llvm::BitVector ready;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_MADEUP_H
