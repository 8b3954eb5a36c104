#include "tasks/numbers.h"

#include <gtest/gtest.h>

namespace ingot::test {
namespace {

TEST(Numbers, EachHasOneSpelling) {
  for (const auto& [text, number] : {std::pair{"18", "18"},
                                     {" $1,200.50\n", "1200.5"},
                                     {"100", "100"},
                                     {"100.00", "100"},
                                     {"007", "7"},
                                     {".5", "0.5"},
                                     {"-$3", "-3"},
                                     {"-0.0", "0"},
                                     {"12345678901234567891", "12345678901234567891"}}) {
    EXPECT_EQ(tasks::sole_number(text), number) << text;
  }
  for (const char* text : {"", " ", "-", "1 2", "3/4", "18 eggs", "1,23"})
    EXPECT_EQ(tasks::sole_number(text), std::nullopt) << text;
}

TEST(Numbers, TheLastIsFoundAmongPunctuation) {
  for (const auto& [text, number] : {std::pair{"9 * 2 = $18.", "18"},
                                     {"so 16-3", "3"},
                                     {"it is -3 °C", "-3"},
                                     {"1,2,34", "34"},
                                     {"**70,000** in all", "70000"},
                                     {"Done.5 remain", "5"}}) {
    EXPECT_EQ(tasks::last_number(text), number) << text;
  }
  EXPECT_EQ(tasks::last_number("none"), std::nullopt);
}

TEST(Numbers, TheMarkedOneFollowsTheFirstMarkThatHasOne) {
  EXPECT_EQ(tasks::marked_number("2 + 2\n#### 4\n#### 5"), "4");
  EXPECT_EQ(tasks::marked_number("#### Step 1\n####-1,000."), "-1000");
  EXPECT_EQ(tasks::marked_number("4 ####"), std::nullopt);
}

}  // namespace
}  // namespace ingot::test
