//===- Timings.cpp - Measured tilings, to fit and to test the models ------===//
//
// A problem and a tiling are each a list of numbers, in the order of `visit`.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Heuristics/Timings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace tilewright::graph {
namespace {

/// The constants are an H100's, and other cards differ most in their memory.
constexpr double kCopyRate = 3.04e6;

/// Calls `fields` with each group of fields, to read or to write them.
void visit(Problem &p, auto &&fields) {
  fields(p.rows, p.cols, p.reducesRows, p.reducesCols, p.otherKept,
         p.otherReduced, p.isBounded);
  fields(p.alignment.elementBits, p.alignment.start, p.alignment.pitch,
         p.alignment.mayPeel, p.bytes);
  for (Effort *each : {&p.eachElement, &p.eachCol, &p.eachRow, &p.again})
    fields(each->instructions, each->accesses, each->loadedBytes,
           each->storedBytes, each->sharedInstructions);
  fields(p.transposed, p.transposedBytes, p.strided, p.strideBytes,
         p.shiftedLoads, p.shiftedStores, p.gathersRows);
  auto buffers = static_cast<uint8_t>(p.buffers.size());
  fields(p.reductions, p.levels, p.passes, p.revisits, p.crossReductions,
         p.maySplit, buffers);
  p.buffers.resize(buffers);
  for (PersistentBuffer &buffer : p.buffers)
    fields(buffer.hasRows, buffer.hasCols, buffer.elementBits);
}

void visit(MatmulProblem &p, auto &&fields) {
  fields(p.m, p.n, p.k, p.batches, p.otherK, p.matmuls, p.leastM, p.allowsTf32);
  fields(p.alignment.elementBits, p.alignment.start, p.alignment.pitch,
         p.alignment.mayPeel);
  for (MatmulOperand *each : {&p.left, &p.right})
    fields(each->isKMajor, each->isAligned, each->isLineAligned);
  fields(p.epilogue.instructions, p.epilogue.loadedBytes,
         p.epilogue.storedBytes, p.epilogue.isAligned);
}

void visit(Tiling &t, auto &&fields) {
  if (t.k)
    fields(t.k, t.clusterRows, t.clusterCols);
  fields(t.rows, t.cols, t.grid.down, t.grid.across, t.grid.run, t.span,
         t.peels, t.phases, t.parts, t.isPersistent, t.prefetches, t.loadsEarly,
         t.residents, t.microseconds);
}

template <typename T>
std::string write(T value) {
  llvm::json::Array numbers;
  visit(value, [&](auto &...each) {
    (numbers.push_back(static_cast<double>(each)), ...);
  });
  return llvm::formatv("{0}", llvm::json::Value(std::move(numbers)));
}

/// False if there are too few numbers, or too many.
template <typename T>
bool read(llvm::ArrayRef<double> numbers, T &value) {
  size_t count = 0;
  auto take = [&]<typename Field>(Field &field) {
    if (count++ < numbers.size())
      field = static_cast<Field>(numbers[count - 1]);
  };
  visit(value, [&](auto &...each) { (take(each), ...); });
  return count == numbers.size();
}

template <typename AnyProblem>
bool read(const llvm::json::Value &line, Timings<AnyProblem> &timings) {
  Tiling blank = {.k = std::is_same_v<AnyProblem, MatmulProblem>};
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper mapper(line, root);
  std::vector<double> problem;
  std::vector<std::vector<double>> tilings;
  return mapper && mapper.map("name", timings.name) &&
         mapper.map("alone", timings.isAlone) &&
         mapper.map("rate", timings.copyRate) &&
         mapper.map("problem", problem) && mapper.map("tilings", tilings) &&
         !tilings.empty() && read(problem, timings.problem) &&
         llvm::all_of(tilings, [&](llvm::ArrayRef<double> each) {
           return read(each, timings.tilings.emplace_back(blank));
         });
}

Verdict verdictOf(const auto &timings, const auto &costs) {
  const std::vector<Tiling> &tilings = timings.tilings;
  std::vector<double> predicted;
  predicted.reserve(tilings.size());
  for (const Tiling &tiling : tilings)
    predicted.push_back(
        predictMicroseconds(timings.problem, tiling, {hw::Arch::SM90}, costs));
  double least =
      std::ranges::min(tilings, {}, &Tiling::microseconds).microseconds;
  // The other kernels take what the model leaves over. Fast tilings count most.
  double others = 0, weights = 0;
  for (auto [tiling, time] : llvm::zip(tilings, predicted)) {
    double weight = std::pow(least / tiling.microseconds, 4);
    others += weight * (tiling.microseconds - time);
    weights += weight;
  }
  others = timings.isAlone ? 0 : std::max(others / weights, 0.0);
  Verdict verdict = {
      tilings[std::ranges::min_element(predicted) - predicted.begin()]
              .microseconds /
          least,
      {}};
  for (auto [tiling, time] : llvm::zip(tilings, predicted))
    verdict.ratios.push_back((time + others) / tiling.microseconds);
  return verdict;
}

} // namespace

std::string describe(const Problem &problem) { return write(problem); }
std::string describe(const MatmulProblem &problem) { return write(problem); }
std::string describe(const Tiling &tiling) { return write(tiling); }

template <typename AnyProblem>
llvm::Expected<std::vector<Timings<AnyProblem>>>
readTimings(llvm::StringRef text) {
  std::vector<Timings<AnyProblem>> all;
  for (llvm::StringRef line : llvm::split(text.rtrim(), '\n')) {
    llvm::Expected<llvm::json::Value> parsed = llvm::json::parse(line);
    if (!parsed)
      llvm::consumeError(parsed.takeError());
    if (all.emplace_back(); !parsed || !read(*parsed, all.back()))
      return llvm::createStringError(
          "line %zu does not hold a problem and its tilings", all.size());
  }
  return all;
}

template llvm::Expected<std::vector<RowTimings>> readTimings(llvm::StringRef);
template llvm::Expected<std::vector<MatmulTimings>>
    readTimings(llvm::StringRef);

Verdict judge(const RowTimings &timings, RowCosts costs) {
  costs.readRate *= timings.copyRate / kCopyRate;
  costs.writeRate *= timings.copyRate / kCopyRate;
  return verdictOf(timings, costs);
}

Verdict judge(const MatmulTimings &timings, MatmulCosts costs) {
  costs.memoryRate *= timings.copyRate / kCopyRate;
  return verdictOf(timings, costs);
}

} // namespace tilewright::graph
