//===- ReportFolder.cpp - A page for each kernel, and an index ------------===//
//
// PyPTO runs many commands at once, one for each kernel. Each takes a lock on
// the folder, and keeps the index's rows in `index.json` for the next.
//
//===----------------------------------------------------------------------===//

#include "Pages.h"
#include "tilewright/System/Files.h"
#include "tilewright/Transforms/PlanPage.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace tilewright {
namespace {

using llvm::formatv;
using llvm::StringRef;
namespace json = llvm::json;

/// One row of the index. Its fullest space stands for a function.
struct Entry {
  std::string name, source, page, space;
  int64_t peak = 0, capacity = 0;
};

json::Value toJSON(const Entry &entry) {
  return json::Object{{"name", entry.name}, {"source", entry.source},
                      {"page", entry.page}, {"space", entry.space},
                      {"peak", entry.peak}, {"capacity", entry.capacity}};
}

bool isPageName(StringRef name) {
  return name.consume_back(".html") && llvm::all_of(name, [](char c) {
           return llvm::isAlnum(c) || c == '_' || c == '-';
         });
}

bool fromJSON(const json::Value &value, Entry &entry, json::Path path) {
  json::ObjectMapper keys(value, path);
  return keys && keys.map("name", entry.name) &&
         keys.map("source", entry.source) && keys.map("page", entry.page) &&
         keys.map("space", entry.space) && keys.map("peak", entry.peak) &&
         keys.map("capacity", entry.capacity) && isPageName(entry.page);
}

llvm::Expected<std::vector<Entry>> readEntries(const std::string &path) {
  if (!llvm::sys::fs::exists(path))
    return std::vector<Entry>();
  auto file = readFile(path);
  if (!file)
    return file.takeError();
  auto entries = json::parse<std::vector<Entry>>((*file)->getBuffer());
  if (!entries)
    return llvm::createFileError(path, entries.takeError());
  return entries;
}

/// The function's name as a file's, with a number if another source has it.
std::string freePage(StringRef name, llvm::ArrayRef<Entry> entries) {
  constexpr size_t kLongestStem = 120;
  std::string stem = name.take_front(kLongestStem).str();
  std::ranges::replace_if(stem, std::not_fn(llvm::isAlnum), '_');
  auto isTaken = [&](StringRef page) {
    return page.equals_insensitive("index.html") ||
           llvm::any_of(entries, [&](const Entry &entry) {
             return page.equals_insensitive(entry.page);
           });
  };
  std::string page = stem + ".html";
  for (int number = 2; isTaken(page); ++number)
    page = formatv("{0}-{1}.html", stem, number);
  return page;
}

/// A function that is compiled again keeps its page.
const Entry &enter(const FunctionReport &function,
                   std::vector<Entry> &entries) {
  const SpaceReport &fullest =
      *std::ranges::max_element(function.spaces, {}, [](const auto &space) {
        return double(space.peak) / std::max<int64_t>(space.capacity, 1);
      });
  Entry entry = {pages::printable(function.name),
                 pages::printable(function.source),
                 {},
                 fullest.name,
                 fullest.peak,
                 fullest.capacity};
  auto key = [](const Entry &e) { return std::tie(e.source, e.name); };
  auto place = std::ranges::lower_bound(entries, key(entry), {}, key);
  if (place != entries.end() && key(*place) == key(entry)) {
    entry.page = place->page;
    return *place = std::move(entry);
  }
  entry.page = freePage(entry.name, entries);
  return *entries.insert(place, std::move(entry));
}

std::string indexPage(llvm::ArrayRef<Entry> entries) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  pages::writeHead("Memory plans", stream);
  stream << "<table><tr><th>Kernel<th>Source<th>Fullest space"
            "<th class='number'>Peak<th class='number'>Capacity<th>Result\n";
  for (const Entry &entry : entries)
    stream << formatv(
        "<tr><td class='name'><a href='{0}'>{1}</a><td>{2}<td>{3}"
        "<td class='number'>{4:N}<td class='number'>{5:N}<td>{6}\n",
        entry.page, pages::text(entry.name), pages::text(entry.source),
        pages::text(entry.space), entry.peak, entry.capacity,
        entry.peak <= entry.capacity ? "fits" : "<b>does not fit</b>");
  stream << "</table>\n</html>\n";
  return text;
}

} // namespace

llvm::Error addToFolder(const PlanReport &report, StringRef folder) {
  auto inFolder = [&](StringRef name) { return (folder + "/" + name).str(); };
  if (std::error_code code = llvm::sys::fs::create_directories(folder))
    return llvm::createFileError(folder, code);
  std::error_code code;
  llvm::raw_fd_ostream lockFile(inFolder(".lock"), code);
  if (code)
    return llvm::createFileError(folder, code);
  llvm::Expected<llvm::sys::fs::FileLocker> lock = lockFile.lock();
  if (!lock)
    return llvm::createFileError(folder, lock.takeError());

  auto entries = readEntries(inFolder("index.json"));
  if (!entries)
    return entries.takeError();
  for (const FunctionReport &function : report.functions) {
    if (function.spaces.empty())
      continue;
    std::string text;
    llvm::raw_string_ostream stream(text);
    writeHTML({{function}}, stream);
    if (llvm::Error fault =
            writeFile(inFolder(enter(function, *entries).page), text))
      return fault;
  }
  if (llvm::Error fault = writeFile(
          inFolder("index.json"),
          formatv("{0:1}\n", json::Value(json::Array(*entries))).str()))
    return fault;
  return writeFile(inFolder("index.html"), indexPage(*entries));
}

} // namespace tilewright
