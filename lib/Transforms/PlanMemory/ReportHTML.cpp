//===- ReportHTML.cpp - The plan report, as a page ------------------------===//

#include "Pages.h"
#include "tilewright/Transforms/PlanPage.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

namespace tilewright {
namespace {

using llvm::formatv;
using llvm::raw_ostream;
using llvm::StringRef;
using namespace pages;

constexpr StringRef kStyle =
#include "PlanMemory/ReportHTML.css.inc"
    ;

constexpr double kTop = 12, kLineHeight = 13;

bool fits(const SpaceReport &space) { return space.peak <= space.capacity; }

bool isOver(const BufferReport &buffer, const SpaceReport &space) {
  return buffer.offset + buffer.size > space.capacity;
}

StringRef kindOf(const BufferReport &buffer) {
  if (buffer.isReserve)
    return buffer.isFixed ? "fixed reserve" : "reserve";
  return buffer.isFixed ? "fixed tile" : "tile";
}

StringRef classOf(const BufferReport &buffer, const SpaceReport &space) {
  if (isOver(buffer, space))
    return "over";
  if (buffer.isReserve)
    return "reserve";
  return buffer.isFixed ? "fixed" : "tile";
}

std::string verdict(const SpaceReport &space) {
  if (fits(space))
    return "<span class='good'>fits</span>";
  return formatv("<span class='bad'>{0:N} bytes over</span>",
                 space.peak - space.capacity);
}

/// Address against time, for one space.
class Chart {
public:
  Chart(const SpaceReport &space, int64_t ticks, StringRef id,
        raw_ostream &stream)
      : space(space), id(id), stream(stream),
        ticks(std::max<int64_t>(ticks, 1)),
        bottom(space.buffers.size() > 4 ? 432 : 172) {
    // Drawn to the capacity, a small plan would be a sliver.
    int64_t used = std::max(space.peak, space.lowerBound);
    top = std::max<int64_t>(used < space.capacity / 2
                                ? used + used / 8
                                : std::max(used, space.capacity),
                            1);
  }

  void write() {
    stream << formatv("<svg viewBox='0 0 {0:F0} {1:F0}'>\n", kWidth,
                      bottom + 36);
    if (!fits(space))
      stream << "<path class='beyond' d='"
             << outline(boxOf({0, ticks}, {space.capacity, top})) << "'/>\n";
    writeAxes();
    // A line would hide a thin buffer, and a thick buffer would hide a line.
    writeBuffers(/*thin=*/false);
    writeLevels();
    writeBuffers(/*thin=*/true);
    for (const BufferReport &buffer : space.buffers)
      writeLabel(buffer);
    stream << "</svg>\n";
  }

private:
  struct Box {
    double left, top, right, bottom;
  };

  double x(int64_t tick) const {
    return kLeft + (kRight - kLeft) * double(tick) / double(ticks);
  }
  double y(int64_t address) const {
    return bottom - (bottom - kTop) * double(address) / double(top);
  }
  Box boxOf(Interval time, Interval bytes) const {
    return {x(time.begin), y(bytes.end), x(time.end), y(bytes.begin)};
  }
  Box boxOf(Interval time, const BufferReport &buffer) const {
    return boxOf(time, {buffer.offset, buffer.offset + buffer.size});
  }
  static std::string outline(Box box) {
    return formatv("M{0} {1}H{2}V{3}H{0}Z", box.left, box.top, box.right,
                   box.bottom);
  }
  void writeText(StringRef style, double x, double y, StringRef markup) {
    stream << formatv("<text class='{0}' x='{1}' y='{2}'>{3}</text>\n", style,
                      x, y, markup);
  }

  void writeAxes() {
    int64_t spacing = markSpacing(top, bottom > 200 ? 12 : 5);
    bool kibibytes = spacing >= 1024;
    for (int64_t address = 0; address <= top; address += spacing) {
      stream << formatv("<path class='grid' d='M{0} {1}H{2}'/>", kLeft,
                        y(address), kRight);
      writeText("end", kLeft - 6, y(address) + 4,
                kibibytes ? std::to_string(address / 1024) + " KiB"
                          : std::to_string(address) + " B");
    }
    for (int64_t tick = 0; tick <= ticks; tick += markSpacing(ticks, 12))
      writeText("middle", x(tick), bottom + 15, std::to_string(tick));
    writeText("middle", (kLeft + kRight) / 2, bottom + 31,
              "ticks, in program order");
  }

  void writeBuffers(bool thin) {
    for (auto [index, buffer] : llvm::enumerate(space.buffers))
      if (!buffer.live.empty() && (y(0) - y(buffer.size) < 3) == thin)
        writeBuffer(buffer, index);
  }

  void writeBuffer(const BufferReport &buffer, size_t index) {
    stream << formatv("<a id='{0}-{1}' href='#{0}-{1}-row' class='{2}'>"
                      "<title>{3} ({4})\n{5:N} bytes at {6:N}",
                      id, index, classOf(buffer, space), text(buffer.name),
                      kindOf(buffer), buffer.size, buffer.offset);
    for (StringRef line : {StringRef(buffer.type), StringRef(buffer.location)})
      if (!line.empty())
        stream << '\n' << text(line);
    stream << "</title><path d='";
    for (Interval time : buffer.live)
      stream << outline(boxOf(time, buffer));
    stream << "'/></a>\n";
  }

  /// Names a buffer inside its longest range, if there is room.
  void writeLabel(const BufferReport &buffer) {
    if (buffer.live.empty())
      return;
    Box room =
        boxOf(std::ranges::max(buffer.live, {}, &Interval::size), buffer);
    double width = kCharacterWidth * double(buffer.name.size());
    if (room.right - room.left < width + 2 ||
        room.bottom - room.top < kLineHeight)
      return;
    double x = (room.left + room.right) / 2, y = (room.top + room.bottom) / 2;
    Box box = {x - width / 2, y - kLineHeight / 2, x + width / 2,
               y + kLineHeight / 2};
    // Tiles with given addresses can be in the same bytes at the same time.
    if (llvm::any_of(labels, [&](const Box &other) {
          return box.left < other.right && other.left < box.right &&
                 box.top < other.bottom && other.top < box.bottom;
        }))
      return;
    labels.push_back(box);
    writeText("label", x, y, text(buffer.name));
  }

  /// The three often coincide, so each caption goes below the one before.
  void writeLevels() {
    struct Level {
      StringRef style, name;
      int64_t address;
    };
    std::array<Level, 3> levels = {
        {{"capacity", "capacity", space.capacity},
         {"peak", "peak", space.peak},
         {"bound", "lower bound", space.lowerBound}}};
    llvm::stable_sort(levels, [](const Level &a, const Level &b) {
      return a.address > b.address;
    });
    double caption = 0;
    for (const Level &level : levels) {
      bool visible = level.address <= top;
      stream << "<g class='" << level.style << "'>";
      if (visible)
        stream << formatv("<line x1='{0}' x2='{1}' y1='{2}' y2='{2}'/>", kLeft,
                          kRight + 4, y(level.address));
      caption = std::max(y(level.address) + 4, caption + kLineHeight);
      stream << formatv("<text x='{0}' y='{1}'>{2} {3:N}{4}</text></g>\n",
                        kRight + 8, caption, level.name, level.address,
                        visible ? "" : " &uarr;");
    }
  }

  const SpaceReport &space;
  StringRef id;
  raw_ostream &stream;
  int64_t ticks;
  double bottom;
  /// The highest address that is drawn.
  int64_t top;
  std::vector<Box> labels;
};

void writeTable(const SpaceReport &space, StringRef id, raw_ostream &stream) {
  // What is beyond the capacity comes first.
  auto order = llvm::to_vector(llvm::seq(space.buffers.size()));
  llvm::stable_sort(order, [&](size_t a, size_t b) {
    const BufferReport &x = space.buffers[a], &y = space.buffers[b];
    return std::pair(!isOver(x, space), x.offset) <
           std::pair(!isOver(y, space), y.offset);
  });
  stream << formatv("<details{0}><summary>Buffers ({1:N})</summary><table>\n",
                    order.size() <= kMaxOpenRows ? " open" : "", order.size())
         << "<tr><th>Name<th>Kind<th class='number'>Offset<th class='number'>"
            "Bytes<th class='number'>Live ticks<th>Type<th>Source\n";
  for (size_t index : order) {
    const BufferReport &buffer = space.buffers[index];
    stream << formatv(
        "<tr id='{0}-{1}-row' class='{2}'><td class='name'>"
        "<a href='#{0}-{1}'>{3}</a><td class='kind'>{4}<td class='number'>"
        "{5:N}<td class='number'>{6:N}<td class='number'>",
        id, index, classOf(buffer, space), text(buffer.name), kindOf(buffer),
        buffer.offset, buffer.size);
    if (buffer.live.empty())
      stream << "never";
    else
      stream << buffer.live.front().begin << "&ndash;" << buffer.live.back().end
             << (buffer.live.size() > 1 ? ", with gaps" : "");
    stream << "<td class='code'>" << text(buffer.type)
           << "<td class='source' title='" << text(buffer.location) << "'>"
           << text(llvm::sys::path::filename(buffer.location)) << '\n';
  }
  stream << "</table></details>\n";
}

void writeLegend(const SpaceReport &space, raw_ostream &stream) {
  stream << "<div class='legend'><span class='tile'>tile</span>"
            "<span class='fixed'>fixed tile</span>"
            "<span class='reserve'>reserve</span>"
         << (fits(space) ? "" : "<span class='over'>beyond the capacity</span>")
         << "<span class='line capacity'>capacity</span>"
            "<span class='line peak'>peak</span>"
            "<span class='line bound'>lower bound</span></div>\n";
}

void writeSpace(const SpaceReport &space, int64_t ticks, StringRef id,
                raw_ostream &stream) {
  stream << formatv("<section id='{0}'><h3>{1}</h3>{2}\n<p>", id,
                    text(space.name), verdict(space));
  if (fits(space))
    stream << formatv("The peak is {0:N} of {1:N} bytes", space.peak,
                      space.capacity);
  else
    stream << formatv("No plan was found within {0:N} bytes. This attempt "
                      "needs {1:N}",
                      space.capacity, space.peak);
  if (space.reserved)
    stream << formatv(", with {0:N} reserved", space.reserved);
  if (space.peak == space.lowerBound)
    stream << ". No plan of these ops has a lower peak.</p>\n";
  else
    stream << formatv(". No plan of these ops needs less than {0:N}.</p>\n",
                      space.lowerBound);
  writeLegend(space, stream);
  if (space.buffers.size() > kMaxOpenRows)
    stream << formatv("<input type='checkbox' id='{0}-zoom'>"
                      "<label for='{0}-zoom'>Zoom in</label>\n",
                      id);
  stream << "<div class='chart'>";
  Chart(space, ticks, id, stream).write();
  stream << "</div>\n";
  writeTable(space, id, stream);
  stream << "</section>\n";
}

void writeSummary(const PlanReport &report, raw_ostream &stream) {
  stream << "<table><tr><th>Function<th>Space<th class='number'>Capacity"
            "<th class='number'>Reserved<th class='number'>Peak"
            "<th class='number'>Lower bound<th>Result\n";
  for (auto [index, function] : llvm::enumerate(report.functions))
    for (auto [number, space] : llvm::enumerate(function.spaces)) {
      stream << formatv("<tr><td class='name'>{0}<td><a href='#{1}'>{2}</a>",
                        text(function.name), anchorOf(index, number),
                        text(space.name));
      for (int64_t bytes :
           {space.capacity, space.reserved, space.peak, space.lowerBound})
        stream << formatv("<td class='number'>{0:N}", bytes);
      stream << "<td>" << verdict(space) << '\n';
    }
  stream << "</table>\n";
}

void writeRearrangement(const Rearrangement &done, raw_ostream &stream) {
  if (done.reordersToFit)
    stream << "<p>Ops were reordered to lower the pressure.</p>\n";
  for (const Rearrangement::Loop &loop : done.unrolled)
    stream << formatv("<p>The loop at {0} was unrolled {1} times, so that its "
                      "trips can have tiles of their own.</p>\n",
                      text(llvm::sys::path::filename(loop.location)),
                      loop.copies);
  if (done.hoistsLoads)
    stream << "<p>Loads were moved ahead of the scalar pipe's waits.</p>\n";
}

} // namespace

int64_t pages::markSpacing(int64_t length, int64_t count) {
  return llvm::PowerOf2Ceil(std::max<int64_t>((length + count - 1) / count, 1));
}

std::string pages::anchorOf(size_t function, size_t space) {
  return formatv("f{0}-s{1}", function, space);
}

std::string pages::printable(StringRef bytes) {
  std::string valid =
      llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
  std::ranges::replace_if(
      valid, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return valid;
}

std::string pages::text(StringRef bytes) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(printable(bytes), stream);
  return escaped;
}

void pages::writeHead(StringRef title, raw_ostream &stream) {
  stream << "<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'>\n"
            "<meta name='viewport' content='width=device-width'>\n<title>"
         << title << "</title>\n<style>\n"
         << kStyle << "</style>\n<h1>" << title << "</h1>\n";
}

void writeHTML(const PlanReport &report, raw_ostream &stream) {
  pages::writeHead("Memory plan", stream);
  stream
      << "<p>Sizes are in bytes. Point at a buffer, an op or a stall for its "
         "details and source line, or click it for its row.</p>\n";
  writeSummary(report, stream);
  for (auto [index, function] : llvm::enumerate(report.functions)) {
    stream << "<h2>" << text(function.name) << "</h2>\n";
    if (function.modelledCycles)
      stream << formatv("<p>Modelled time: {0:N} cycles{1}. This is a model of "
                        "the pipes, not a measurement.</p>\n",
                        *function.modelledCycles,
                        function.synchronisedCycles
                            ? formatv(", and {0:N} with the flags",
                                      *function.synchronisedCycles)
                                  .str()
                            : "");
    if (function.spaces.empty())
      stream << "<p>It has no buffers to place.</p>\n";
    writeRearrangement(function.rearrangement, stream);
    if (!function.timeline.runs.empty())
      writeLanes(function, index, stream);
    for (auto [number, space] : llvm::enumerate(function.spaces))
      writeSpace(space, function.ticks, anchorOf(index, number), stream);
  }
  stream << "</html>\n";
}

} // namespace tilewright
