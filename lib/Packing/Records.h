//===- Records.h - Splits CSV text into fields ----------------------------===//

#ifndef TILEWRIGHT_PACKING_RECORDS_H
#define TILEWRIGHT_PACKING_RECORDS_H

#include <string>
#include <string_view>
#include <vector>

namespace tilewright::packing {

struct Record {
  /// The line on which it starts, counted from 1.
  size_t line = 0;
  /// Without their quotes, and without the blanks around them.
  std::vector<std::string> fields;
  /// Whether the text ended inside quotes.
  bool unclosed = false;
};

/// Reads RFC 4180 records, with any separator and any kind of line end.
class RecordReader {
public:
  RecordReader(std::string_view text, char separator)
      : text(text), separator(separator) {}

  /// Reads the next record that is not all blank. Returns false at the end.
  bool next(Record &record);

private:
  std::string readField(bool &unclosed);
  bool consume(std::string_view prefix);
  bool consumeLineEnd();

  std::string_view text;
  char separator;
  size_t line = 1;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_RECORDS_H
