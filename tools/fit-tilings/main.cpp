//===- main.cpp - Fits the row model's constants to timings ---------------===//
//
//   fit-tilings TIMINGS [HELD-OUT TIMINGS]
//
// It prints the lines of RowCosts.def, and how near the model's choices come to
// the fastest tilings, before and after.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Heuristics/RowTimings.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <random>

using namespace tilewright::graph;

namespace {

struct Constant {
  const char *name;
  double RowCosts::*member;
};
constexpr std::array kConstants = {
#define TILEWRIGHT_COST(name, value) Constant{#name, &RowCosts::name},
#include "tilewright/Heuristics/RowCosts.def"
};

/// Differences between one problem's tilings decide the choice, and so count
/// for more than an error that they share. Fast tilings count for more than
/// slow ones.
double errorOf(const RowTimings &timings, const RowCosts &costs) {
  constexpr double kSharedShare = 0.3, kRegretShare = 0.5;
  Verdict verdict = judge(timings, costs);
  double least =
      std::ranges::min(timings.tilings, {}, &Tiling::microseconds).microseconds;
  auto meanOf = [&](auto function) {
    double total = 0, weights = 0;
    for (auto [tiling, ratio] : llvm::zip(timings.tilings, verdict.ratios)) {
      double weight = std::pow(least / tiling.microseconds, 2);
      total += weight * function(std::log(ratio));
      weights += weight;
    }
    return total / weights;
  };
  double shared = meanOf([](double error) { return error; });
  return meanOf([&](double error) { return std::abs(error - shared); }) +
         kSharedShare * std::abs(shared) +
         kRegretShare * std::log(verdict.regret);
}

/// A constant that the timings say little about stays near its present value.
double errorOf(llvm::ArrayRef<RowTimings> all, const RowCosts &costs) {
  constexpr double kInertia = 0.001;
  double total = 0;
  for (const RowTimings &timings : all)
    total += errorOf(timings, costs) / static_cast<double>(all.size());
  for (const Constant &constant : kConstants)
    total +=
        kInertia *
        std::pow(std::log(costs.*constant.member / RowCosts().*constant.member),
                 2);
  return total;
}

/// A random descent, which moves a few constants at once. Waves make the error
/// too rough for gradients.
RowCosts fit(llvm::ArrayRef<RowTimings> all) {
  constexpr int kTrials = 6000;
  constexpr double kFirstStep = 0.5, kLastStep = 0.03;
  std::mt19937 random(1); // NOLINT(*-seed): the same on every run
  RowCosts costs;
  double least = errorOf(all, costs);
  for (int trial = 0; trial < kTrials; ++trial) {
    std::normal_distribution step(
        0.0, std::lerp(kFirstStep, kLastStep, double(trial) / kTrials));
    RowCosts tried = costs;
    for (int moved = 0; moved <= trial % 3; ++moved)
      tried.*kConstants[random() % kConstants.size()].member *=
          std::exp(step(random));
    if (double error = errorOf(all, tried); error < least)
      std::tie(costs, least) = std::pair(tried, error);
  }
  return costs;
}

void report(llvm::StringRef title, llvm::ArrayRef<RowTimings> all,
            const RowCosts &costs) {
  double logs = 0, errors = 0, worst = 0;
  llvm::StringRef worstName;
  for (const RowTimings &timings : all) {
    Verdict verdict = judge(timings, costs);
    logs += std::log(verdict.regret);
    for (double ratio : verdict.ratios)
      errors += std::abs(std::log(ratio)) /
                static_cast<double>(verdict.ratios.size());
    if (verdict.regret > worst)
      std::tie(worst, worstName) =
          std::pair(verdict.regret, llvm::StringRef(timings.name));
  }
  auto count = static_cast<double>(all.size());
  llvm::errs() << llvm::formatv(
      "{0}: times are off by {1:P1}. Choices take {2:F3} of the best time, and "
      "{3:F2} at worst ({4})\n",
      title, std::expm1(errors / count), std::exp(logs / count), worst,
      worstName);
}

} // namespace

int main(int count, char **arguments) {
  if (count < 2) {
    llvm::errs() << "usage: fit-tilings TIMINGS [HELD-OUT TIMINGS...]\n";
    return 1;
  }
  std::optional<RowCosts> costs;
  for (const char *path : llvm::ArrayRef(arguments + 1, count - 1)) {
    llvm::ExitOnError orExit(std::string(path) + ": error: ");
    auto file =
        orExit(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path)));
    std::vector<RowTimings> all = orExit(readTimings(file->getBuffer()));
    report(std::string(path) + ", before", all, {});
    if (!costs)
      costs = fit(all);
    report(std::string(path) + ", after", all, *costs);
  }
  for (const Constant &constant : kConstants)
    llvm::outs() << llvm::formatv(
        "TILEWRIGHT_COST({0}, {1})\n", constant.name,
        llvm::format("%.3g", *costs.*constant.member));
}
