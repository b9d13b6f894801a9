//===- Fixpipe.cpp - What happens to an accumulator on its way out --------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace tilewright::exec {
namespace {

/// Rounds the product, and keeps it within nine bits before adding the offset.
int64_t toByte(float product, uint64_t word, bool isSigned) {
  float rounded = std::isnan(product) ? 0 : std::nearbyint(product);
  int64_t sum = static_cast<int64_t>(std::clamp(rounded, -256.0F, 255.0F)) +
                llvm::SignExtend64<9>(word >> 37);
  return isSigned ? std::clamp<int64_t>(sum, INT8_MIN, INT8_MAX)
                  : std::clamp<int64_t>(sum, 0, UINT8_MAX);
}

} // namespace

Dense Fixpipe::apply(const Matrix &accumulator, Rect rect,
                     Element result) const {
  Dense out(rect.rows, rect.cols, result);
  Matrix target = out.matrix();
  Element source = accumulator.element;
  if (!changesValues() && !result.isOpaque()) {
    copy(accumulator, rect, target);
    return out;
  }
  forEach(rect, [&](int64_t i, int64_t j) {
    Number sum = accumulator.get(rect.row + i, rect.col + j);
    if (clampsAtZero)
      sum = source.apply(ScalarFunction::Relu, sum, {});
    if (words.empty())
      return target.set(i, j, result.convertFrom(source, sum));
    uint64_t word = words[words.size() > 1 ? j : 0];
    float product =
        (source.isInteger() ? static_cast<float>(sum.integer)
                            : static_cast<float>(sum.real)) *
        std::bit_cast<float>(static_cast<uint32_t>(word) & ~0x1fffU);
    if (!result.isInteger())
      return target.set(i, j, result.saturated(product));
    bool isSigned =
        takesSignFromType ? result.lowest().integer < 0 : (word >> 46 & 1) != 0;
    target.set(
        i, j,
        {result.bytes() == 1
             ? toByte(product, word, isSigned)
             : std::clamp(sum.integer >> ((word >> 32 & 15) + 1),
                          result.lowest().integer, result.highest().integer)});
  });
  return out;
}

SmallVector<int, 2> receiversOf(Operation *op, int own) {
  using namespace pto;
  using Mode = std::optional<AccToVecMode>;
  Mode mode = llvm::TypeSwitch<Operation *, Mode>(op)
                  .Case<TMovOp, TExtractOp, TInsertOp>(
                      [](auto move) { return move.getAccToVecMode(); })
                  .Default(std::nullopt);
  if (mode > AccToVecMode::Vec1)
    return {0, 1};
  return {mode ? mode == AccToVecMode::Vec1 : own};
}

std::optional<Fixpipe> Core::readFixpipe(const RuntimeValue &scale,
                                         int64_t cols, bool clamps) {
  Fixpipe fixpipe = {{}, clamps};
  if (const auto *word = std::get_if<Number>(&scale))
    fixpipe.words.push_back(word->integer);
  if (const auto *tile = std::get_if<TileRef>(&scale); tile && cols > 0) {
    fixpipe.words.resize(cols);
    int64_t size = cols * static_cast<int64_t>(sizeof(uint64_t));
    const std::byte *bytes = leadingBytes(*tile, size);
    if (!bytes)
      return std::nullopt;
    std::memcpy(fixpipe.words.data(), bytes, size);
  }
  return fixpipe;
}

} // namespace tilewright::exec
