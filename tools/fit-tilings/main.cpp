//===- main.cpp - Fits a model's constants to timings ---------------------===//
//
//   fit-tilings [--matmuls] TIMINGS [HELD-OUT TIMINGS]
//
// It prints the lines of RowCosts.def or MatmulCosts.def, and how near the
// model's choices come to the fastest tilings, before and after.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Heuristics/Timings.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <random>

using namespace tilewright::graph;

namespace {

template <typename Costs>
struct Constant {
  const char *name;
  double Costs::*member;
};

struct Rows {
  using Costs = RowCosts;
  using Timings = RowTimings;
  static constexpr std::array kConstants = {
#define TILEWRIGHT_COST(name, value) Constant<Costs>{#name, &Costs::name},
#include "tilewright/Heuristics/RowCosts.def"
  };
};

struct Matmuls {
  using Costs = MatmulCosts;
  using Timings = MatmulTimings;
  static constexpr std::array kConstants = {
#define TILEWRIGHT_COST(name, value) Constant<Costs>{#name, &Costs::name},
#include "tilewright/Heuristics/MatmulCosts.def"
  };
};

/// Differences between one problem's tilings decide the choice, and so count
/// for more than an error that they share. Fast tilings count for more than
/// slow ones.
double errorOf(const auto &timings, const auto &costs) {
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
template <typename Model>
double totalErrorOf(llvm::ArrayRef<typename Model::Timings> all,
                    const typename Model::Costs &costs) {
  const typename Model::Costs present;
  constexpr double kInertia = 0.001;
  double total = 0;
  for (const auto &timings : all)
    total += errorOf(timings, costs) / static_cast<double>(all.size());
  for (const auto &constant : Model::kConstants)
    total +=
        kInertia *
        std::pow(std::log(costs.*constant.member / present.*constant.member),
                 2);
  return total;
}

/// A random descent, which moves a few constants at once. Waves make the error
/// too rough for gradients.
template <typename Model>
Model::Costs fit(llvm::ArrayRef<typename Model::Timings> all) {
  constexpr int kTrials = 6000;
  constexpr double kFirstStep = 0.5, kLastStep = 0.03;
  std::mt19937 random(1); // NOLINT(*-seed): the same on every run
  typename Model::Costs costs;
  double least = totalErrorOf<Model>(all, costs);
  for (int trial = 0; trial < kTrials; ++trial) {
    std::normal_distribution step(
        0.0, std::lerp(kFirstStep, kLastStep, double(trial) / kTrials));
    auto tried = costs;
    for (int moved = 0; moved <= trial % 3; ++moved)
      tried.*Model::kConstants[random() % Model::kConstants.size()].member *=
          std::exp(step(random));
    if (double error = totalErrorOf<Model>(all, tried); error < least)
      std::tie(costs, least) = std::pair(tried, error);
  }
  return costs;
}

void report(llvm::StringRef title, const auto &all, const auto &costs) {
  double logs = 0, errors = 0, worst = 0;
  llvm::StringRef worstName;
  for (const auto &timings : all) {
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

template <typename Model>
void run(llvm::ArrayRef<char *> paths) {
  using Costs = Model::Costs;
  std::optional<Costs> costs;
  for (const char *path : paths) {
    llvm::ExitOnError orExit(std::string(path) + ": error: ");
    auto file =
        orExit(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path)));
    std::vector<typename Model::Timings> all = orExit(
        readTimings<decltype(Model::Timings::problem)>(file->getBuffer()));
    report(std::string(path) + ", before", all, Costs());
    if (!costs)
      costs = fit<Model>(all);
    report(std::string(path) + ", after", all, *costs);
  }
  for (const auto &constant : Model::kConstants)
    llvm::outs() << llvm::formatv(
        "TILEWRIGHT_COST({0}, {1})\n", constant.name,
        llvm::format("%.3g", *costs.*constant.member));
}

} // namespace

int main(int count, char **arguments) {
  bool isMatmuls = count > 1 && llvm::StringRef(arguments[1]) == "--matmuls";
  llvm::ArrayRef<char *> paths(arguments + 1 + isMatmuls, arguments + count);
  if (paths.empty()) {
    llvm::errs()
        << "usage: fit-tilings [--matmuls] TIMINGS [HELD-OUT TIMINGS...]\n";
    return 1;
  }
  (isMatmuls ? run<Matmuls> : run<Rows>)(paths);
}
