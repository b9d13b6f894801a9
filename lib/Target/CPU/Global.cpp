//===- Global.cpp - Ops on global memory ----------------------------------===//

#include "Ops.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::cpu {
namespace {

using namespace tile;

/// One op's access to a buffer. Offsets count elements.
class BufferAccess {
public:
  BufferAccess(Operation *op, Operands operands, const exec::Argument &buffer)
      : operands(operands), buffer(buffer),
        type(cast<PtrType>(op->getOperand(0).getType()).getElementType()),
        width(exec::Element(type).bytes()) {}

  void window(Array *result, std::optional<Combiner> combiner);
  void box(Array *result, int64_t alignment);
  void each(Array *result, std::optional<Combiner> combiner);
  void scalar(Array &result);
  void arrive(int64_t count, Array &result);

  std::string takeFault() { return std::move(fault); }

private:
  bool reaches(__int128 offset);
  std::byte *at(int64_t offset) const { return buffer.data + offset * width; }
  /// Writes the last operand's elements to `target(row, col)`, unless null.
  template <typename Target>
  void write(std::optional<Combiner> combiner, Target target);

  Operands operands;
  const exec::Argument &buffer;
  Type type;
  int64_t width;
  std::string fault;
};

bool BufferAccess::reaches(__int128 offset) {
  if (offset >= 0 && offset < buffer.bytes / width)
    return true;
  fault = llvm::formatv(
      "is out of bounds: it reaches element {0} of argument {1}, which has {2}",
      static_cast<int64_t>(std::clamp<__int128>(offset, INT64_MIN, INT64_MAX)),
      operands[0]->integer(), buffer.bytes / width);
  return false;
}

template <typename Target>
void BufferAccess::write(std::optional<Combiner> combiner, Target target) {
  const Array &value = *operands.back();
  exec::Element element = elementOf(type, combiner && isUnsigned(*combiner));
  for (int64_t i = 0; i < value.rows(); ++i)
    for (int64_t j = 0; j < value.cols(); ++j)
      if (std::byte *to = target(i, j); to && combiner)
        element.store(to, element.apply(functionOf(*combiner), element.load(to),
                                        element.load(value.at(i, j))));
      else if (to)
        std::memcpy(to, value.at(i, j), width);
}

void BufferAccess::window(Array *result, std::optional<Combiner> combiner) {
  const Array &tile = result ? *result : *operands.back();
  int64_t offset = operands[1]->integer(), down = operands[2]->integer(),
          across = operands[3]->integer();
  int64_t rows = clampedTo(operands[4], tile.rows()),
          cols = clampedTo(operands[5], tile.cols());
  for (__int128 i : {int64_t(0), rows - 1})
    for (__int128 j : {int64_t(0), cols - 1})
      if (rows && cols && !reaches(offset + i * down + j * across))
        return;
  auto address = [&](int64_t i, int64_t j) {
    return i < rows && j < cols ? at(offset + i * down + j * across) : nullptr;
  };
  if (!result)
    return write(combiner, address);
  result->fill([&](int64_t i, int64_t j) {
    const std::byte *from = address(i, j);
    return from ? from : kZero.data();
  });
}

void BufferAccess::box(Array *result, int64_t alignment) {
  const Array &tile = result ? *result : *operands.back();
  __int128 offset = operands[1]->integer(), down = operands[2]->integer(),
           across = operands[3]->integer();
  int64_t rows = clampedTo(operands[4], tile.rows()),
          cols = clampedTo(operands[5], tile.cols()),
          top = clampedTo(operands[6], tile.rows()),
          left = clampedTo(operands[7], tile.cols());
  if (top < rows && left < cols) {
    int64_t begin = result ? operands[8]->integer() : 0,
            end = result ? operands[9]->integer() : INT64_MAX;
    for (int64_t i : {top, rows - 1})
      for (int64_t j : {left, cols - 1}) {
        __int128 corner = offset + i * down + j * across;
        if (!reaches(corner))
          return;
        if (corner < begin || corner >= end) {
          fault = llvm::formatv("reads element {0}, outside [{1}, {2})",
                                int64_t(corner), begin, end);
          return;
        }
      }
    if (result && (!reaches(begin) || !reaches(end - 1)))
      return;
    for (int64_t i = top; i < rows; ++i)
      if (alignment > 1 && (offset + i * down) % alignment) {
        fault = llvm::formatv("has a row that is not aligned to {0} elements",
                              alignment);
        return;
      }
  }
  auto address = [&](int64_t i, int64_t j) {
    return i >= top && i < rows && j >= left && j < cols
               ? at(offset + i * down + j * across)
               : nullptr;
  };
  if (!result)
    return write(std::nullopt, address);
  result->fill([&](int64_t i, int64_t j) {
    const std::byte *from = address(i, j);
    return from ? from : kPoison.data();
  });
}

void BufferAccess::each(Array *result, std::optional<Combiner> combiner) {
  Lanes<int64_t> offsets = operands[1]->unpack<int64_t>(),
                 enabled = operands[2]->unpack<int64_t>();
  for (auto [offset, flag] : llvm::zip(offsets, enabled))
    if (flag && !reaches(offset))
      return;
  auto address = [&](int64_t i, int64_t j) {
    int64_t n = i * operands[1]->cols() + j;
    return enabled[n] ? at(offsets[n]) : nullptr;
  };
  if (!result)
    return write(combiner, address);
  result->fill([&](int64_t i, int64_t j) {
    const std::byte *from = address(i, j);
    return from ? from : kZero.data();
  });
}

void BufferAccess::scalar(Array &result) {
  if (int64_t offset = operands[1]->integer(); reaches(offset))
    std::memcpy(result.at(0, 0), at(offset), width);
}

void BufferAccess::arrive(int64_t count, Array &result) {
  int64_t offset = operands[1]->integer();
  if (!reaches(offset))
    return;
  exec::Element counter(type);
  exec::Number arrived =
      counter.apply(ScalarFunction::Add, counter.load(at(offset)), {1});
  bool isLast = arrived.integer == count;
  counter.store(at(offset), isLast ? exec::Number() : arrived);
  result.pack<int64_t>({isLast});
}

} // namespace

std::string runGlobalOp(Operation *op, Operands operands, Array *result,
                        const exec::Argument &buffer) {
  BufferAccess access(op, operands, buffer);
  if (isa<LoadOp>(op))
    access.window(result, std::nullopt);
  else if (auto store = dyn_cast<StoreOp>(op))
    access.window(nullptr, store.getAccumulate() ? std::optional(Combiner::Add)
                                                 : std::nullopt);
  else if (auto load = dyn_cast<LoadBoxOp>(op))
    access.box(result, load.getAlignment());
  else if (auto store = dyn_cast<StoreBoxOp>(op))
    access.box(nullptr, store.getAlignment());
  else if (isa<LoadEachOp>(op))
    access.each(result, std::nullopt);
  else if (auto scatter = dyn_cast<StoreEachOp>(op))
    access.each(nullptr, scatter.getCombiner());
  else if (auto arrive = dyn_cast<ArriveOp>(op))
    access.arrive(arrive.getCount(), *result);
  else
    access.scalar(*result);
  return access.takeFault();
}

} // namespace tilewright::cpu
