//===- Csv.h - Packing problems in MiniMalloc's CSV format ----------------===//

#ifndef TILEWRIGHT_PACKING_CSV_H
#define TILEWRIGHT_PACKING_CSV_H

#include "tilewright/Packing/Problem.h"

#include <string>
#include <string_view>
#include <variant>

namespace tilewright::packing {

/// A buffer as a file gives it. All ranges are half-open.
struct Row {
  /// From `lower` to `upper`, the buffer uses only its bytes `low` to `high`.
  struct Gap {
    int64_t lower = 0, upper = 0;
    int64_t low = 0, high = 0;
  };

  std::string id;
  size_t line = 0;
  int64_t lower = 0, upper = 0, size = 0;
  int64_t alignment = 1;
  /// Sorted, disjoint and within the lifetime.
  std::vector<Gap> gaps;
  std::optional<int64_t> offset;
  /// Copied to the output, and not otherwise used.
  std::optional<int64_t> hint;
};

struct CsvMessage {
  size_t line = 0;
  std::string text;
};

struct Table {
  std::vector<Row> rows;
  std::vector<CsvMessage> warnings;
};

/// Reads a table that is within the solvers' limits, or says why it cannot.
std::variant<Table, CsvMessage> readCsv(std::string_view text);

/// The table under the standard column names, with `offsets` as its last.
std::string writeCsv(const Table &table, const Offsets &offsets);

/// A `Span` always starts at its buffer's first byte, so a gap that keeps only
/// later bytes in use has to be approximated.
enum class RaisedWindows : uint8_t {
  /// Down to the first byte. A placement of the problem is one of the table.
  Widen,
  /// To nothing. A lower bound for the problem is one for the table.
  Drop
};
bool hasRaisedWindows(const Table &table);
Problem toProblem(const Table &table, int64_t capacity,
                  RaisedWindows windows = RaisedWindows::Widen);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_CSV_H
