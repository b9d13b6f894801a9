//===- ReportJSON.cpp - The plan report, as JSON --------------------------===//

#include "tilewright/Transforms/PlanReport.h"

#include "llvm/Support/JSON.h"

namespace tilewright {
namespace {

using llvm::json::OStream;

/// Keys may be added without changing this, but never removed or redefined.
constexpr int kVersion = 1;

std::string text(const std::string &bytes) {
  return llvm::json::isUTF8(bytes) ? bytes : llvm::json::fixUTF8(bytes);
}

template <typename Item>
void writeList(OStream &json, llvm::StringRef key,
               const std::vector<Item> &items,
               void (*write)(OStream &, const Item &)) {
  json.attributeArray(key, [&] {
    for (const Item &item : items)
      json.object([&] { write(json, item); });
  });
}

void writeBuffer(OStream &json, const BufferReport &buffer) {
  json.attribute("name", text(buffer.name));
  json.attribute("kind", buffer.isReserve ? "reserve" : "tile");
  json.attribute("offset", buffer.offset);
  json.attribute("size", buffer.size);
  json.attribute("fixed", buffer.isFixed);
  json.attribute("type", text(buffer.type));
  json.attribute("location", text(buffer.location));
  json.attributeArray("live", [&] {
    for (Interval range : buffer.live)
      json.rawValue([&](llvm::raw_ostream &stream) {
        stream << '[' << range.begin << ", " << range.end << ']';
      });
  });
}

void writeSpace(OStream &json, const SpaceReport &space) {
  json.attribute("space", text(space.name));
  json.attribute("capacity", space.capacity);
  json.attribute("reserved", space.reserved);
  json.attribute("peak", space.peak);
  json.attribute("lower_bound", space.lowerBound);
  json.attribute("optimal", space.peak == space.lowerBound);
  json.attribute("fits", space.peak <= space.capacity);
  writeList(json, "buffers", space.buffers, writeBuffer);
}

void writeLoop(OStream &json, const Rearrangement::Loop &loop) {
  json.attribute("location", text(loop.location));
  json.attribute("copies", loop.copies);
}

void writeFunction(OStream &json, const FunctionReport &function) {
  json.attribute("name", text(function.name));
  json.attribute("ticks", function.ticks);
  if (function.modelledCycles)
    json.attribute("modelled_cycles", *function.modelledCycles);
  if (function.synchronisedCycles)
    json.attribute("modelled_cycles_with_sync", *function.synchronisedCycles);
  if (function.busiestPipeCycles)
    json.attribute("busiest_pipe_cycles", *function.busiestPipeCycles);
  const Rearrangement &done = function.rearrangement;
  json.attribute("reordered", done.reordersToFit || done.hoistsLoads);
  writeList(json, "unrolled", done.unrolled, writeLoop);
  writeList(json, "spaces", function.spaces, writeSpace);
}

} // namespace

void writeJSON(const PlanReport &report, llvm::raw_ostream &stream) {
  OStream json(stream, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", kVersion);
    writeList(json, "functions", report.functions, writeFunction);
  });
  stream << '\n';
}

} // namespace tilewright
