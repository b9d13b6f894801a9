//===- Csv.cpp - From a table to a problem, and back to text --------------===//

#include "tilewright/Packing/Csv.h"

namespace tilewright::packing {
namespace {

using std::to_string;

std::string escaped(const std::string &field) {
  if (field.find_first_of(",\"\n") == std::string::npos)
    return field;
  std::string text = "\"";
  for (char c : field)
    text.append(c == '"' ? 2 : 1, c);
  return text + '"';
}

std::string gapsOf(const Row &row) {
  std::string text;
  for (const Row::Gap &gap : row.gaps) {
    if (!text.empty())
      text += ' ';
    text += to_string(gap.lower) + '-' + to_string(gap.upper);
    if (gap.high > 0)
      text += '@' + to_string(gap.low) + ':' + to_string(gap.high);
  }
  return text;
}

} // namespace

std::string writeCsv(const Table &table, const Offsets &offsets) {
  bool alignments = false, hints = false, gaps = false;
  for (const Row &row : table.rows) {
    alignments |= row.alignment != 1;
    hints |= row.hint.has_value();
    gaps |= !row.gaps.empty();
  }
  std::string text = "id,lower,upper,size";
  text += alignments ? ",alignment" : "";
  text += hints ? ",hint" : "";
  text += gaps ? ",gaps" : "";
  text += ",offset\n";
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const Row &row = table.rows[i];
    text += escaped(row.id);
    for (int64_t number : {row.lower, row.upper, row.size})
      text += ',' + to_string(number);
    if (alignments)
      text += ',' + to_string(row.alignment);
    if (hints)
      text += ',' + to_string(row.hint.value_or(-1));
    if (gaps)
      text += ',' + gapsOf(row);
    text += ',' + to_string(offsets[i]) + '\n';
  }
  return text;
}

bool hasRaisedWindows(const Table &table) {
  return std::ranges::any_of(table.rows, [](const Row &row) {
    return std::ranges::any_of(row.gaps,
                               [](const Row::Gap &gap) { return gap.low > 0; });
  });
}

Problem toProblem(const Table &table, int64_t capacity, RaisedWindows windows) {
  Problem problem{{}, capacity};
  problem.buffers.reserve(table.rows.size());
  for (const Row &row : table.rows) {
    Buffer buffer{{}, row.alignment, row.offset};
    int64_t time = row.lower;
    for (const Row::Gap &gap : row.gaps) {
      buffer.spans.push_back({time, gap.lower, row.size});
      if (gap.low == 0 || windows == RaisedWindows::Widen)
        buffer.spans.push_back({gap.lower, gap.upper, gap.high});
      time = gap.upper;
    }
    // Even if it is empty, this span keeps the whole size within the capacity.
    buffer.spans.push_back({time, row.upper, row.size});
    problem.buffers.push_back(std::move(buffer));
  }
  return problem;
}

} // namespace tilewright::packing
