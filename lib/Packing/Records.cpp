//===- Records.cpp - Splits CSV text into fields --------------------------===//

#include "Records.h"

#include <algorithm>
#include <array>

namespace tilewright::packing {
namespace {

/// The last is a no-break space, which comes with text pasted from a page.
constexpr std::array<std::string_view, 3> kBlanks = {" ", "\t", "\xC2\xA0"};

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (std::string_view blank : kBlanks) {
      if (text.starts_with(blank))
        text.remove_prefix(blank.size());
      if (text.ends_with(blank))
        text.remove_suffix(blank.size());
    }
  }
  return text;
}

} // namespace

bool RecordReader::consume(std::string_view prefix) {
  if (!text.starts_with(prefix))
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool RecordReader::consumeLineEnd() {
  if (!consume("\r\n") && !consume("\n") && !consume("\r"))
    return false;
  ++line;
  return true;
}

std::string RecordReader::readField(bool &unclosed) {
  std::string field;
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  for (bool quoted = consume("\""); quoted;) {
    if (text.empty()) {
      unclosed = true;
      quoted = false;
    } else if (consume("\"\"")) {
      field += '"';
    } else if (consume("\"")) {
      quoted = false;
    } else if (consumeLineEnd()) {
      field += '\n';
    } else {
      field += text.front();
      text.remove_prefix(1);
    }
  }
  const auto *end = std::ranges::find_if(
      text, [&](char c) { return c == separator || c == '\n' || c == '\r'; });
  field.append(text.begin(), end);
  text.remove_prefix(end - text.begin());
  return std::string(trimmed(field));
}

bool RecordReader::next(Record &record) {
  while (!text.empty()) {
    record.line = line;
    record.fields.clear();
    record.unclosed = false;
    do
      record.fields.push_back(readField(record.unclosed));
    while (consume({&separator, 1}));
    consumeLineEnd();
    if (record.unclosed ||
        !std::ranges::all_of(record.fields, &std::string::empty))
      return true;
  }
  return false;
}

} // namespace tilewright::packing
