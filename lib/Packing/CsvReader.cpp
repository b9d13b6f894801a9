//===- CsvReader.cpp - Reads and validates a table ------------------------===//

#include "Records.h"
#include "tilewright/Packing/Checker.h"
#include "tilewright/Packing/Csv.h"

#include <array>
#include <charconv>

namespace tilewright::packing {
namespace {

using std::to_string;

/// The required ones come first.
enum Column : uint8_t { Id, Lower, Upper, Size, Alignment, Hint, Gaps, Offset };
constexpr size_t kRequiredColumns = 4, kColumns = 8;

/// Starts with each column's standard name, in order.
constexpr std::array<std::pair<std::string_view, Column>, 13> kNames = {
    {{"id", Id},
     {"lower", Lower},
     {"upper", Upper},
     {"size", Size},
     {"alignment", Alignment},
     {"hint", Hint},
     {"gaps", Gaps},
     {"offset", Offset},
     {"buffer", Id},
     {"buffer_id", Id},
     {"begin", Lower},
     {"start", Lower},
     {"end", Upper}}};

/// Keeps `upper + 1` from overflowing.
constexpr int64_t kMaxTime = int64_t{1} << 62;

std::string nameOf(size_t column) { return std::string(kNames[column].first); }

/// Input text, fit to be shown on one line.
std::string quote(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, '?');
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

std::string normalized(std::string name) {
  for (char &c : name)
    if (c >= 'A' && c <= 'Z')
      c = static_cast<char>(c - 'A' + 'a');
    else if (c == ' ')
      c = '_';
  return name;
}

std::optional<Column> columnNamed(const std::string &name) {
  std::string wanted = normalized(name);
  for (auto [known, column] : kNames)
    if (known == wanted)
      return column;
  return std::nullopt;
}

bool consume(std::string_view &text, char c) {
  if (!text.starts_with(c))
    return false;
  text.remove_prefix(1);
  return true;
}

/// A value too large to hold comes back as one that no limit admits.
bool consumeInteger(std::string_view &text, int64_t &value) {
  const char *first = std::to_address(text.begin());
  auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error == std::errc::result_out_of_range)
    value = text.starts_with('-') ? -kMaxTime - 1 : kMaxTime + 1;
  text.remove_prefix(end - first);
  return end != first;
}

/// Spreadsheets write 4 as "4.0" or "4,00". "4.000" could be four thousand.
std::optional<int64_t> parseInteger(std::string_view text) {
  int64_t value = 0;
  consume(text, '+');
  if (!consumeInteger(text, value))
    return std::nullopt;
  bool whole = text.empty() || ((consume(text, '.') || consume(text, ',')) &&
                                (text == "0" || text == "00"));
  return whole ? std::optional(value) : std::nullopt;
}

/// Each step returns false once it has set `error`.
class Reader {
public:
  std::variant<Table, CsvMessage> read(std::string_view text) {
    if (findHeader(text) && readHeader() && readRows() && checkFixedRows())
      return std::move(table);
    return error;
  }

private:
  bool fail(std::string text) {
    error = {record.line, std::move(text)};
    return false;
  }
  std::string_view field(Column column) const {
    std::optional<size_t> position = positions[column];
    return position ? record.fields[*position] : std::string_view();
  }

  bool findHeader(std::string_view text);
  bool readHeader();
  bool readRows();
  bool readRow(Row &row);
  bool readNumber(Column column, int64_t least, int64_t most, int64_t &value);
  bool readPlace(Column column, std::optional<int64_t> &place);
  bool readGaps(Row &row);
  bool checkFixedRows();

  RecordReader records{{}, ','};
  Record record{1, {}};
  std::array<std::optional<size_t>, kColumns> positions;
  /// The number of columns, up to the last that has a name.
  size_t width = 0;
  /// A column named "end" holds the last live instant, and so do its gaps.
  int64_t inclusive = 0;
  Table table;
  CsvMessage error;
};

/// The header is the early record that names the most columns, under any
/// separator. Titles may come before it, but nothing that looks like a buffer.
bool Reader::findHeader(std::string_view text) {
  constexpr int kMostTitles = 50;
  ptrdiff_t mostNames = 0;
  for (char separator : {',', ';', '\t', '|'}) {
    RecordReader reader(text, separator);
    Record next;
    auto count = [&](auto recognise) {
      return std::ranges::count_if(next.fields, [&](const std::string &field) {
        return recognise(field).has_value();
      });
    };
    for (int i = 0;
         i <= kMostTitles && reader.next(next) && count(parseInteger) < 3; ++i)
      if (ptrdiff_t names = count(columnNamed); names > mostNames) {
        mostNames = names;
        record = next;
        records = reader;
      }
  }
  return mostNames > 0 ||
         fail("found no header; the first row must name the columns, as in "
              "'id,lower,upper,size', with commas, semicolons or tabs between, "
              "and the file must be text in UTF-8, or have a byte-order mark");
}

bool Reader::readHeader() {
  for (size_t i = 0; i < record.fields.size(); ++i) {
    const std::string &name = record.fields[i];
    if (name.empty())
      continue;
    width = i + 1;
    std::optional<Column> column = columnNamed(name);
    if (!column) {
      table.warnings.push_back(
          {record.line, "ignoring the unknown column " + quote(name)});
      continue;
    }
    if (positions[*column])
      return fail("the column " + quote(name) + " repeats the column " +
                  quote(field(*column)));
    positions[*column] = i;
    inclusive += normalized(name) == "end";
  }
  for (size_t column = 0; column < kRequiredColumns; ++column)
    if (!positions[column])
      return fail("the header has no column " + quote(nameOf(column)) +
                  "; it needs id, lower, upper and size");
  return true;
}

bool Reader::readRows() {
  while (records.next(record)) {
    if (record.unclosed)
      return fail("a quote is never closed");
    while (record.fields.size() > width && record.fields.back().empty())
      record.fields.pop_back();
    if (record.fields.size() != width)
      return fail("expected " + to_string(width) +
                  " fields, as in the header, but found " +
                  to_string(record.fields.size()));
    if (table.rows.size() == kMaxBuffers)
      return fail("more than " + to_string(kMaxBuffers) + " buffers");
    if (!readRow(table.rows.emplace_back()))
      return false;
    if (const Row &row = table.rows.back(); normalized(row.id) == "total")
      table.warnings.push_back(
          {row.line, "packing the row " + quote(row.id) +
                         " as a buffer; remove it if it is a sum"});
  }
  return true;
}

bool Reader::readNumber(Column column, int64_t least, int64_t most,
                        int64_t &value) {
  std::optional<int64_t> parsed = parseInteger(field(column));
  if (!parsed)
    return fail(nameOf(column) + " must be a whole number in plain digits, " +
                "but is " + quote(field(column)));
  value = *parsed;
  return (least <= value && value <= most) ||
         fail(nameOf(column) + " must be from " + to_string(least) + " to " +
              to_string(most) + ", but is " + quote(field(column)));
}

/// Both an empty field and -1 mean none.
bool Reader::readPlace(Column column, std::optional<int64_t> &place) {
  int64_t value = -1;
  if (!field(column).empty() && !readNumber(column, -1, kMaxBytes, value))
    return false;
  if (value >= 0)
    place = value;
  return true;
}

bool Reader::readRow(Row &row) {
  row.id = field(Id);
  row.line = record.line;
  if (!readNumber(Lower, -kMaxTime, kMaxTime, row.lower) ||
      !readNumber(Upper, -kMaxTime, kMaxTime, row.upper) ||
      !readNumber(Size, 0, kMaxBytes, row.size) ||
      (!field(Alignment).empty() &&
       !readNumber(Alignment, 1, kMaxBytes, row.alignment)) ||
      !readPlace(Hint, row.hint) || !readPlace(Offset, row.offset))
    return false;
  row.upper += inclusive;
  if (row.upper < row.lower)
    return fail("the lifetime ends at " + std::string(field(Upper)) +
                ", before it starts at " + to_string(row.lower));
  if (row.offset && *row.offset % row.alignment != 0)
    return fail("offset " + to_string(*row.offset) +
                " is not a multiple of alignment " + to_string(row.alignment));
  return readGaps(row);
}

bool Reader::readGaps(Row &row) {
  for (std::string_view rest = field(Gaps); !rest.empty();) {
    if (consume(rest, ' '))
      continue;
    std::string_view text = rest.substr(0, rest.find(' '));
    rest.remove_prefix(text.size());
    std::string name = "the gap " + quote(text);
    auto consumeRange = [&](int64_t &from, char between, int64_t &to) {
      return consumeInteger(text, from) && consume(text, between) &&
             consumeInteger(text, to);
    };
    Row::Gap gap;
    if (!consumeRange(gap.lower, '-', gap.upper) ||
        (consume(text, '@') && !consumeRange(gap.low, ':', gap.high)) ||
        !text.empty())
      return fail(name + " must look like '7-9' or '7-9@0:16'");
    gap.upper = std::min(gap.upper, kMaxTime + 1) + inclusive;
    if (gap.lower < row.lower || gap.upper < gap.lower || row.upper < gap.upper)
      return fail(name + " is not a range within the lifetime");
    if (gap.low < 0 || gap.high < gap.low || row.size < gap.high)
      return fail(name + " has a window that is not a range within the size");
    if (gap.low == gap.high)
      gap.low = gap.high = 0;
    if (gap.lower < gap.upper)
      row.gaps.push_back(gap);
  }
  std::ranges::sort(row.gaps, {}, &Row::Gap::lower);
  for (size_t i = 1; i < row.gaps.size(); ++i)
    if (row.gaps[i].lower < row.gaps[i - 1].upper)
      return fail("two gaps overlap at time " + to_string(row.gaps[i].lower));
  return true;
}

/// A `Problem` lets fixed buffers share bytes, but this format does not. To the
/// checker, each stretch of a fixed row is a movable buffer of its own.
bool Reader::checkFixedRows() {
  Problem stretches{{}, 2 * kMaxBytes};
  Offsets offsets;
  std::vector<const Row *> owners;
  for (const Row &row : table.rows) {
    if (!row.offset)
      continue;
    int64_t offset = *row.offset, time = row.lower;
    auto addUntil = [&](int64_t end, int64_t low, int64_t high) {
      stretches.buffers.emplace_back().spans = {{time, end, high - low}};
      offsets.push_back(offset + low);
      owners.push_back(&row);
      time = end;
    };
    for (const Row::Gap &gap : row.gaps) {
      addUntil(gap.lower, 0, row.size);
      addUntil(gap.upper, gap.low, gap.high);
    }
    addUntil(row.upper, 0, row.size);
  }
  std::optional<Violation> clash = check(stretches, offsets);
  if (!clash)
    return true;
  auto [first, second] =
      std::minmax(owners[clash->buffer], owners[clash->other]);
  record.line = second->line;
  return fail("the given offsets make " + quote(second->id) + " overlap " +
              quote(first->id) + " of line " + to_string(first->line));
}

} // namespace

std::variant<Table, CsvMessage> readCsv(std::string_view text) {
  return Reader().read(text);
}

} // namespace tilewright::packing
