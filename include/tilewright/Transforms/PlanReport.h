//===- PlanReport.h - What the planner decided ----------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANREPORT_H
#define TILEWRIGHT_TRANSFORMS_PLANREPORT_H

#include "tilewright/Hardware/Hardware.h"
#include "tilewright/Support/ByteSet.h"

#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace tilewright {

struct BufferReport {
  std::string name, type, location;
  bool isReserve = false, isFixed = false;
  int64_t offset = 0, size = 0;
  /// The ranges of ticks in which it is live.
  std::vector<Interval> live;
};

struct SpaceReport {
  hw::Space space = hw::Space::Vec;
  int64_t capacity = 0, reserved = 0, peak = 0, lowerBound = 0;
  std::vector<BufferReport> buffers;
};

struct FunctionReport {
  std::string name;
  /// The file that the user wrote it in.
  std::string source;
  int64_t ticks = 0;
  std::vector<SpaceReport> spaces;
  /// The timeline model's estimate, not a measurement. Absent on a GPU, and if
  /// the plan failed.
  std::optional<int64_t> modelledCycles = std::nullopt;
  /// The same, with the flags and barriers, where they were inserted.
  std::optional<int64_t> synchronisedCycles = std::nullopt;
};

struct PlanReport {
  std::vector<FunctionReport> functions;
};

void writeJSON(const PlanReport &report, llvm::raw_ostream &stream);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANREPORT_H
