//===- PrimitivesTest.cpp - Each instruction set that this machine has ----===//

#include "tilewright/Target/CPU/Primitives.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace tilewright::cpu {
namespace {

class Primitives : public testing::TestWithParam<InstructionSet> {
protected:
  void SetUp() override {
    if (GetParam() > hostInstructionSet())
      GTEST_SKIP() << "this processor lacks the instruction set";
  }
  std::mt19937_64 random{static_cast<uint64_t>(GetParam())};
};

template <typename T>
View rowOf(std::vector<T> &elements) {
  return {reinterpret_cast<std::byte *>(elements.data()), 0, sizeof(T)};
}

/// Edges of the types and of the fast ranges, and numbers of every size.
template <typename R>
std::vector<R> makeReals(std::mt19937_64 &random) {
  using Limits = std::numeric_limits<R>;
  std::vector<R> reals;
  for (R edge : std::initializer_list<R>{0,
                                         0.5,
                                         1,
                                         2,
                                         6,
                                         10.1,
                                         27.3,
                                         88,
                                         88.72,
                                         104,
                                         126,
                                         127,
                                         128,
                                         149,
                                         706,
                                         709.78,
                                         745,
                                         1022,
                                         1024,
                                         1074,
                                         39000,
                                         Limits::denorm_min(),
                                         Limits::min(),
                                         Limits::max(),
                                         Limits::infinity(),
                                         Limits::quiet_NaN()})
    for (R each : {edge, std::nextafter(edge, R(0)),
                   std::nextafter(edge, Limits::infinity())})
      reals.insert(reals.end(), {each, -each});
  std::uniform_real_distribution<R> unit(-1, 1);
  for (int n = 0; n < 2000; ++n) {
    for (R scale : {1, 4, 30, 120, 800, 50000})
      reals.push_back(unit(random) * scale);
    reals.push_back(random() % 25000 * (std::numbers::pi / 2));
    reals.push_back(std::ldexp(unit(random), -int(random() % 60)));
    reals.push_back(1 + reals.back());
    uint64_t bits = random();
    reals.push_back(readUnaligned<R>(reinterpret_cast<std::byte *>(&bits)));
  }
  return reals;
}

/// In units of the last place. Zeros, infinities and NaN must be just that.
template <typename R>
double errorOf(R got, long double exact) {
  auto nearest = static_cast<R>(exact);
  if (std::isnan(nearest))
    return std::isnan(got) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(nearest) || std::isnan(got))
    return INFINITY;
  if (std::isinf(nearest) || exact == 0)
    return got == nearest ? 0 : INFINITY;
  return std::fabs(got - exact) /
         (std::fabs(nearest) - std::nextafter(std::fabs(nearest), R(-1)));
}

struct Accuracy {
  const char *name;
  Function function;
  long double (*exact)(long double);
  double bound = 4;
};

template <typename R>
void expectAccurate(const Accuracy &accuracy, Kind kind, InstructionSet set,
                    std::vector<R> in) {
  std::vector<R> out = in;
  findPrimitive(accuracy.function, kind, set)
      .apply(rowOf(out), {rowOf(out)}, {1, int64_t(in.size())});
  std::pair<double, R> worst;
  for (size_t n = 0; n < in.size(); ++n)
    if (double error = errorOf(out[n], accuracy.exact(in[n]));
        error > worst.first)
      worst = {error, in[n]};
  EXPECT_LE(worst.first, accuracy.bound)
      << accuracy.name << " of the f" << 8 * sizeof(R) << " " << worst.second;
}

TEST_P(Primitives, FunctionsAreRightToAFewUlp) {
  using enum Function;
  std::vector<float> floats = makeReals<float>(random);
  std::vector<double> doubles = makeReals<double>(random);
  for (const Accuracy &accuracy : std::initializer_list<Accuracy>{
           {"exp", Exp, expl},          {"exp2", Exp2, exp2l},
           {"expm1", Expm1, expm1l},    {"log", Log, logl},
           {"log1p", Log1p, log1pl},    {"sin", Sin, sinl},
           {"cos", Cos, cosl},          {"tan", Tan, tanl},
           {"asin", Asin, asinl},       {"acos", Acos, acosl},
           {"atan", Atan, atanl},       {"sinh", Sinh, sinhl},
           {"cosh", Cosh, coshl},       {"tanh", Tanh, tanhl},
           {"asinh", Asinh, asinhl},    {"acosh", Acosh, acoshl},
           {"atanh", Atanh, atanhl},    {"erf", Erf, erfl},
           {"erfc", Erfc, erfcl, 6},    {"sqrt", Sqrt, sqrtl, 1},
           {"round", Round, roundl, 0}, {"floor", Floor, floorl, 0}}) {
    expectAccurate(accuracy, Kind::F32, GetParam(), floats);
    expectAccurate(accuracy, Kind::F64, GetParam(), doubles);
  }
}

template <typename R>
void expectAccurateAngles(Kind kind, InstructionSet set,
                          std::mt19937_64 &random) {
  std::vector<R> ys = makeReals<R>(random), xs = ys, out = ys;
  for (int round = 0; round < 20; ++round) {
    // The edges come first, and are to meet each other.
    std::shuffle(xs.begin(), round < 16 ? xs.begin() + 156 : xs.end(), random);
    findPrimitive(Function::Atan2, kind, set)
        .apply(rowOf(out), {rowOf(ys), rowOf(xs)}, {1, int64_t(ys.size())});
    for (size_t n = 0; n < ys.size(); ++n)
      ASSERT_LE(errorOf(out[n], atan2l(ys[n], xs[n])), 4)
          << ys[n] << " over " << xs[n];
  }
}

TEST_P(Primitives, AnglesAreRightInEveryQuadrant) {
  expectAccurateAngles<float>(Kind::F32, GetParam(), random);
  expectAccurateAngles<double>(Kind::F64, GetParam(), random);
  std::vector<double> ys = {1, 1, -1, 1, 0}, xs = {1, -1, -1, 0, -1};
  findPrimitive(Function::Atan2, Kind::F64, GetParam())
      .apply(rowOf(ys), {rowOf(ys), rowOf(xs)}, {1, 5});
  constexpr double pi = std::numbers::pi;
  EXPECT_EQ(ys, (std::vector{pi / 4, 3 * pi / 4, -3 * pi / 4, pi / 2, pi}));
}

/// Random bytes, with room for a tile at any of several strides.
struct RandomTile {
  RandomTile(std::mt19937_64 &random, Shape shape, int64_t width, bool repeats)
      : bytes(16 * shape.size() * width) {
    for (std::byte &byte : bytes)
      byte = std::byte(random());
    std::array<std::pair<int64_t, int64_t>, 8> strides = {{{shape.cols, 1},
                                                           {2 * shape.cols, 1},
                                                           {-shape.cols, 1},
                                                           {1, shape.rows},
                                                           {2 * shape.cols, -2},
                                                           {0, 1},
                                                           {1, 0},
                                                           {0, 0}}};
    auto [down, across] = strides[random() % (repeats ? 8 : 5)];
    view = {&bytes[bytes.size() / 2], down * width, across * width};
  }

  std::vector<std::byte> bytes;
  View view;
};

Shape randomShape(std::mt19937_64 &random) {
  std::array<int64_t, 8> extents = {1, 1, 3, 4, 16, 20, 33, 64};
  return {extents[random() % 8],
          extents[random() % 8] * (random() % 8 ? 1 : 9)};
}

/// Compares all of `out`'s bytes, so that a stray write shows.
template <typename Run, typename Element>
void expectWrites(RandomTile &out, Shape shape, int64_t width, Run run,
                  Element element) {
  std::vector<std::byte> want = out.bytes;
  forEachElement(shape, [&](int64_t i, int64_t j) {
    uint64_t word = element(i, j);
    std::memcpy(&want[out.view.at(i, j) - out.bytes.data()], &word, width);
  });
  run();
  EXPECT_TRUE(out.bytes == want) << shape.rows << "x" << shape.cols;
}

uint64_t wordAt(const std::byte *address, int64_t width) {
  return withWord(width, [&]<typename Word>(Word) -> uint64_t {
    return readUnaligned<Word>(address);
  });
}

TEST(Views, CopiesTakeAnyStrides) {
  std::mt19937_64 random; // NOLINT(*-generator-seed): tests must repeat.
  for (int trial = 0; trial < 400; ++trial) {
    Shape shape = randomShape(random);
    int64_t width = int64_t(1) << trial % 4;
    RandomTile to(random, shape, width, false),
        from(random, shape, width, true);
    expectWrites(
        to, shape, width, [&] { copy(to.view, from.view, shape, width); },
        [&](int64_t i, int64_t j) {
          return wordAt(from.view.at(i, j), width);
        });
  }
}

TEST_P(Primitives, LoopsAgreeWithSingleElementsAtAnyStrides) {
  std::vector<Primitive> primitives;
  for (Kind kind : {Kind::I8, Kind::I16, Kind::I32, Kind::I64})
    for (int n = 0; n <= int(Function::AtMostU); ++n)
      primitives.push_back(findPrimitive(Function(n), kind, GetParam()));
  for (Kind kind : {Kind::F32, Kind::F64})
    for (Function function :
         {Function::Select, Function::Max, Function::Less, Function::CopySign,
          Function::Unordered, Function::Exp, Function::Sin, Function::Atan2})
      primitives.push_back(findPrimitive(function, kind, GetParam()));
  for (int from = 0; from <= int(Kind::F64); ++from)
    for (int to = 0; to <= int(Kind::F64); ++to)
      for (bool isUnsigned : {false, true})
        if (from != to)
          primitives.push_back(
              findConversion(Kind(from), Kind(to), isUnsigned, GetParam()));

  for (size_t index = 0; index < primitives.size(); ++index) {
    SCOPED_TRACE(index);
    const Primitive &primitive = primitives[index];
    Shape shape = randomShape(random);
    int64_t width = widthOf(primitive.result);
    RandomTile out(random, shape, width, false);
    std::vector<RandomTile> tiles;
    Views in;
    for (size_t n = 0; n < primitive.arity; ++n)
      in[n] = tiles.emplace_back(random, shape, primitive.widths[n], true).view;
    expectWrites(
        out, shape, width, [&] { primitive.apply(out.view, in, shape); },
        [&](int64_t i, int64_t j) {
          std::array<uint64_t, kMaxArity> words = {};
          for (size_t n = 0; n < primitive.arity; ++n)
            words[n] = wordAt(in[n].at(i, j), primitive.widths[n]);
          return primitive.single(words[0], words[1], words[2]);
        });
  }
}

TEST_P(Primitives, RunsAreSummedLaneByLane) {
  constexpr Shape sums{3, 2 * kGroup}, terms{3, sums.cols * kRun};
  std::vector<float> matrix(terms.size()), column = {2, 3, 5}, row(terms.cols),
                                           got(sums.size()), want = got;
  for (std::vector<float> *each : {&matrix, &row})
    std::ranges::generate(*each, [&] { return random() % 19; });
  forEachElement(terms, [&](int64_t i, int64_t j) {
    want[i * sums.cols + j / (kRun * kGroup) * kGroup + j % kGroup] +=
        (matrix[i * terms.cols + j] - column[i]) * row[j];
  });
  findChain(Function::Sub, Function::Mul, true, Kind::F32, GetParam())
      .sumRuns(View::dense(rowOf(got).data, sums, 4),
               {View::dense(rowOf(matrix).data, terms, 4),
                rowOf(column).transposed(), rowOf(row)},
               sums);
  EXPECT_EQ(got, want);
}

/// The factors are small integers, so every sum is exact.
template <typename T>
void expectMatmul(Matmul multiply, Shape shape, std::mt19937_64 &random) {
  constexpr int64_t depth = 5, width = sizeof(T);
  auto make = [&](int64_t count) {
    std::vector<T> elements(count);
    for (T &element : elements)
      element = static_cast<T>(random() % 19) - 9;
    return elements;
  };
  std::vector<T> lhs = make(shape.rows * depth), rhs = make(depth * shape.cols),
                 sums = make(shape.size()), want = sums;
  forEachElement(shape, [&](int64_t i, int64_t j) {
    for (int64_t k = 0; k < depth; ++k)
      want[i * shape.cols + j] += lhs[i * depth + k] * rhs[k * shape.cols + j];
  });
  multiply(View::dense(rowOf(sums).data, shape, width),
           View::dense(rowOf(lhs).data, {shape.rows, depth}, width),
           View::dense(rowOf(rhs).data, {depth, shape.cols}, width), shape,
           depth);
  EXPECT_EQ(sums, want) << shape.rows << "x" << shape.cols;
}

TEST_P(Primitives, MatmulsCoverEveryShape) {
  for (int64_t rows : {1, 2, 5, 6, 15})
    for (int64_t cols : {1, 7, 16, 64, 99}) {
      Shape shape{rows, cols};
      expectMatmul<float>(findMatmul(Kind::F32, GetParam()), shape, random);
      expectMatmul<double>(findMatmul(Kind::F64, GetParam()), shape, random);
      expectMatmul<int32_t>(findMatmul(Kind::I32, GetParam()), shape, random);
      expectMatmul<int64_t>(findMatmul(Kind::I64, GetParam()), shape, random);
    }
}

constexpr std::array kSetNames = {"Baseline", "SSE4", "AVX2", "AVX512"};
INSTANTIATE_TEST_SUITE_P(
    CPU, Primitives,
    testing::Values(InstructionSet::Baseline, InstructionSet::SSE4,
                    InstructionSet::AVX2, InstructionSet::AVX512),
    [](const auto &each) { return kSetNames[each.index]; });

} // namespace
} // namespace tilewright::cpu
