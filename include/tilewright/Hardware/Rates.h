//===- Rates.h - How long things take -------------------------------------===//
//
// Ascend's figures are those of pto-isa's cost model for a2 and a3. They stand
// in for a5 too, and are in cycles.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HARDWARE_RATES_H
#define TILEWRIGHT_HARDWARE_RATES_H

#include "tilewright/Hardware/Hardware.h"

namespace tilewright::hw {

/// `All` is no pipe of its own: it stands for the others together.
enum class Pipe : uint8_t { S, V, M, MTE1, MTE2, MTE3, FIX, All };
inline constexpr unsigned kNumPipes = 7;

inline constexpr int64_t kScalarCycles = 1;

/// A copy on one of the four pipes that move data. With no `to`, the data
/// leaves the core.
int64_t transferCycles(Pipe pipe, std::optional<Space> to, int64_t bytes);

enum class VectorWork : uint8_t {
  TileAndScalar,
  General,
  Divide,
  RowReduction
};
/// `bytes` is the size of the largest operand.
int64_t vectorCycles(VectorWork work, int64_t bytes);

/// The product of an m by k and a k by n matrix.
int64_t matmulCycles(int64_t m, int64_t k, int64_t n, int64_t elementBytes);

} // namespace tilewright::hw

#endif // TILEWRIGHT_HARDWARE_RATES_H
