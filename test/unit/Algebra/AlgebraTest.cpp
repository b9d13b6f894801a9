//===- AlgebraTest.cpp - Ranges and polynomials, against plain integers ---===//

#include "tilewright/Algebra/Polynomial.h"

#include <gtest/gtest.h>

#include <random>

namespace tilewright::algebra {
namespace {

class Dice {
public:
  int64_t between(int64_t low, int64_t high) {
    return low + int64_t(random() % (high - low + 1));
  }
  /// A number, and a range around it whose ends may be open.
  std::pair<int64_t, IndexRange> member() {
    int64_t number = between(-9, 20);
    return {number,
            {between(0, 5) ? number - between(0, 6) : -IndexRange::kUnbounded,
             between(0, 5) ? number + between(0, 6) : IndexRange::kUnbounded}};
  }

private:
  std::mt19937 random{1}; // NOLINT(*-seed): the same on every run
};

bool holds(IndexRange range, int64_t number) {
  return range.low <= number && number <= range.high;
}

TEST(IndexRange, HoldsEveryResult) {
  Dice dice;
  for (int trial = 0; trial < 20000; ++trial) {
    auto [x, a] = dice.member();
    auto [y, b] = dice.member();
    ASSERT_TRUE(holds(a + b, x + y));
    ASSERT_TRUE(holds(a * b, x * y));
    ASSERT_TRUE(holds(a.min(b), std::min(x, y)));
    ASSERT_TRUE(holds(a.max(b), std::max(x, y)));
    ASSERT_TRUE(y == 0 || (holds(a / b, x / y) && holds(a % b, x % y)));
  }
}

TEST(IndexRange, IsTightAndSaturates) {
  auto ends = [](IndexRange range) { return std::pair(range.low, range.high); };
  using Ends = std::pair<int64_t, int64_t>;
  EXPECT_EQ(ends(IndexRange{0, 3} * IndexRange{-2, 5}), Ends(-6, 15));
  EXPECT_EQ(ends(IndexRange{8, 20} / IndexRange{2, 4}), Ends(2, 10));
  EXPECT_EQ(ends(IndexRange() % IndexRange{4, 4}), Ends(-3, 3));
  EXPECT_EQ((IndexRange() * 0).constant(), 0);
  EXPECT_FALSE((IndexRange{0, 1LL << 59} * INT64_MAX).hasUpperBound());
}

struct Ordered {
  int64_t number;
  auto operator<=>(const Ordered &) const = default;
};
struct Unordered {
  int64_t number;
  bool operator==(const Unordered &) const = default;
};

template <typename Atom>
class PolynomialTest : public testing::Test {};
using Atoms = testing::Types<Ordered, Unordered>;
TYPED_TEST_SUITE(PolynomialTest, Atoms);

TYPED_TEST(PolynomialTest, AgreesWithIntegersAtEveryPoint) {
  using Form = Polynomial<TypeParam>;
  Dice dice;
  for (int trial = 0; trial < 2000; ++trial) {
    std::array point = {dice.member(), dice.member(), dice.member()};
    auto at = [&](const Form &form) {
      return form.replace([&](TypeParam x) { return point[x.number].first; })
          .constant();
    };
    auto linear = [&](int64_t &value) {
      int64_t atom = dice.between(0, 2), factor = dice.between(-4, 4),
              constant = dice.between(-4, 4);
      value = point[atom].first * factor + constant;
      return Form(TypeParam{atom}) * factor + constant;
    };
    int64_t x = 0, y = 0, z = 0;
    Form a = linear(x), b = linear(y), c = linear(z), form = a * b - c;
    ASSERT_EQ(at(form), x * y - z);
    ASSERT_TRUE(a * (b + c) == c * a + b * a);
    ASSERT_TRUE(form + 1 != a * b - c);
    ASSERT_TRUE(
        holds(form.range([&](TypeParam x) { return point[x.number].second; }),
              x * y - z));
    auto [quotient, rest] = form.dividedBy(a);
    ASSERT_TRUE(quotient * a + rest == form);
    ASSERT_EQ((*at(form) - *at(form.withoutMultiplesOf(3))) % 3, 0);
  }
}

TEST(Polynomial, WithoutAnOrderTermsStayAsTheyCame) {
  using Form = Polynomial<Unordered>;
  Form sum = Form(Unordered{7}) + 5 + Unordered{2} + Unordered{7};
  ASSERT_EQ(sum.terms().size(), 3U);
  EXPECT_EQ(sum.terms()[0].atoms[0].number, 7);
  EXPECT_EQ(sum.terms()[0].coefficient, 2);
  EXPECT_EQ(sum.terms()[2].atoms[0].number, 2);
  EXPECT_EQ(sum.constantTerm(), 5);
}

} // namespace
} // namespace tilewright::algebra
