//===- CsvTest.cpp - Tables as people save them ---------------------------===//

#include "tilewright/Packing/Csv.h"
#include "TestProblems.h"
#include "tilewright/Packing/Checker.h"
#include "tilewright/Packing/Solver.h"

#include <gtest/gtest.h>

namespace tilewright::packing::test {
namespace {

/// The table in its standard form, or the error.
std::string rewritten(std::string_view text) {
  std::variant<Table, CsvMessage> result = readCsv(text);
  if (const auto *error = std::get_if<CsvMessage>(&result))
    return std::to_string(error->line) + ": " + error->text;
  const Table &table = std::get<Table>(result);
  return writeCsv(table, Offsets(table.rows.size()));
}

TEST(PackingCsv, ReadsTheSameTableHoweverItIsSaved) {
  for (std::string_view text : {
           "id,lower,upper,size\na,0,3,4\nb,1,5,8",
           "id,lower,upper,size\r\na,0,3,4\r\nb,1,5,8\r\n",
           "id,lower,upper,size\ra,0,3,4\rb,1,5,8\r",
           "sep=;\nid;lower;upper;size\na;0;3;4,00\nb;1;5;8\n",
           "id\tlower\tupper\tsize\na\t0\t3\t4.0\nb\t1\t5\t+8\n",
           "SIZE, Upper ,Buffer ID,begin\n4,3,a,0\n8,5,b,1\n",
           "buffer,start,end,size\na,0,2,4\nb,1,4,8\n",
           "\"id\",lower,upper,size\n\"a\", \"0\",3,4\nb,1,5,\"8\"\n",
           "A, size\n\nid,lower,upper,size,,\n,,,\na,0,3,4,,\nb,1,5,8\n\n",
           ",id,lower,upper,size,alignment\n0,a,0,3,4,\n1,b,1,5,8,1\n",
       })
    EXPECT_EQ(rewritten(text),
              "id,lower,upper,size,offset\na,0,3,4,0\nb,1,5,8,0\n")
        << text;
}

TEST(PackingCsv, QuotesIdsAgain) {
  std::string text = "id,lower,upper,size,offset\n\"a,\"\"b\"\"\nc\",0,3,4,0\n";
  EXPECT_EQ(rewritten(text), text);
}

TEST(PackingCsv, MakesInclusiveGapsHalfOpen) {
  EXPECT_EQ(rewritten("id,start,end,size,gaps\na,0,9,4,5-5@1:3 2-3\n"),
            "id,lower,upper,size,gaps,offset\na,0,10,4,2-4 5-6@1:3,0\n");
}

TEST(PackingCsv, CountsLinesInsideQuotes) {
  EXPECT_EQ(rewritten("id,lower,upper,size\r\n\"a\r\nb\",0,1,1\r\n\r\nc,0,1"),
            "5: expected 4 fields, as in the header, but found 3");
}

TEST(PackingCsv, RefusesOrPlacesDamagedText) {
  const std::string intact = "id,lower,upper,size,alignment,gaps,offset\n"
                             "a,0,9,8,4,2-3 5-7@2:6,\nb,1,6,3,1,,16\n";
  constexpr std::string_view kJunk = "0123456789,;\"\n-@: ";
  int placed = 0;
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    Dice dice(seed);
    std::string text = intact;
    text.replace(dice.roll(30, std::ssize(text) - 1), dice.roll(0, 2),
                 dice.oneIn(4) ? 19 : 1,
                 kJunk[dice.roll(0, std::ssize(kJunk) - 1)]);
    std::variant<Table, CsvMessage> result = readCsv(text);
    if (const auto *table = std::get_if<Table>(&result)) {
      Problem problem = toProblem(*table, 4 * kMaxBytes);
      ASSERT_FALSE(check(problem, fit(problem).offsets)) << text;
      ++placed;
    } else {
      ASSERT_GE(std::get<CsvMessage>(result).line, 1U) << text;
    }
  }
  EXPECT_GT(placed, 100);
}

} // namespace
} // namespace tilewright::packing::test
