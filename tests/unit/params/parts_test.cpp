// The parts into which a tensor group cuts a tensor, in memory and in files.
#include "params/sliced_files.h"
#include "params/split.h"
#include "support/scratch.h"
#include "support/stored.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;

/// As GPT-2 stores q, k and v, with 4 heads of 2 channels, and 2 of keys and of values.
const params::ParameterSpec kFused{
    .name = "x", .shape = {3, 16}, .split = {1, {{8, 4}, {4, 2}, {4, 2}}}};

std::vector<int64_t> indices_of(const params::Selection& selection, params::Range numbers) {
  std::vector<int64_t> indices;
  selection.for_each_run(numbers, [&](int64_t number, params::Range run) {
    EXPECT_EQ(number, numbers.first + std::ssize(indices));
    for (int64_t index = run.first; index < run.end(); ++index) indices.push_back(index);
  });
  return indices;
}

TEST(Selection, NumbersItsElementsInTheirOrder) {
  const params::Selection selection{7, {{1, 2}, {5, 1}}};
  const std::vector<int64_t> all{1, 2, 5, 8, 9, 12, 15, 16, 19};
  for (int64_t index = 0; index <= 21; ++index)
    EXPECT_EQ(selection.count_before(index), std::ranges::lower_bound(all, index) - all.begin());
  for (int64_t first = 0; first <= 9; ++first) {
    for (int64_t end = first; end <= 9; ++end) {
      EXPECT_EQ(indices_of(selection, {first, end - first}),
                std::vector(all.begin() + first, all.begin() + end));
    }
  }
  EXPECT_THAT(indices_of(selection, selection.numbers_in({2, 8})), ElementsAre(2, 5, 8, 9));

  const auto whole = at::arange(21);
  EXPECT_TRUE(params::take(selection, whole).equal(at::tensor(all)));
  params::put(selection, -at::tensor(all), whole);
  EXPECT_TRUE(whole.equal(at::arange(21).index_put_({at::tensor(all)}, -at::tensor(all))));
}

TEST(Split, AMemberHasWholeHeadsAndTheFirstWithACopyCountsIt) {
  const auto part = [](int64_t member) { return params::selection_of(kFused, member, 4); };
  EXPECT_THAT(indices_of(part(1), {0, 8}), ElementsAre(2, 3, 8, 9, 12, 13, 18, 19));
  EXPECT_THAT(indices_of(part(2), {0, 6}), ElementsAre(4, 5, 10, 11, 14, 15));
  EXPECT_THAT(indices_of(params::first_copies_of(kFused, 1, 4), {0, 4}), ElementsAre(0, 1, 6, 7));
  EXPECT_TRUE(params::first_copies_of(kFused, 2, 4).is_all());
  EXPECT_TRUE(params::has_copies(kFused, 4));
  EXPECT_FALSE(params::has_copies(kFused, 2));
}

TEST(StoredParts, HaveTheNamesOfTheFormat) {
  const auto name = [](int64_t first, int64_t count) {
    const params::Selection columns{32, {{0, 8}, {16, 8}}};
    return params::stored_form({{"x", {64, 32}, first, at::zeros({count}), columns}}).at(0).first;
  };
  EXPECT_EQ(name(100, 50), "x@64x32+100%32:0+8,16+8");
  EXPECT_EQ(name(25, 7), "x@64x32+49");
}

TEST(StoredParts, AnySelectionIsReadFromAnyOther) {
  const Scratch scratch;
  const auto whole = sample_normal({48}, 1);
  std::vector<params::Slice> slices;
  for (int64_t member = 0; member < 2; ++member) {
    const auto part = params::selection_of(kFused, member, 2);
    for (const auto& [first, end] : {std::pair{0, 3}, {3, 13}, {13, 24}}) {
      slices.push_back({"x", {3, 16}, first, params::take(part, whole).slice(0, first, end), part});
    }
  }
  write_tensors(scratch.path() / "parts", params::stored_form(slices));
  const params::SlicedFiles files({scratch.path() / "parts"});
  for (const auto& part : {params::Selection(), params::selection_of(kFused, 3, 4),
                           params::Selection{16, {{3, 10}}}}) {
    const auto values = at::empty({13});
    files.read({"x", {3, 16}, 5, values, part});
    EXPECT_TRUE(values.equal(params::take(part, whole).narrow(0, 5, 13)));
  }
}

TEST(StoredParts, ADamagedNameIsRefused) {
  const Scratch scratch;
  const auto open = [&](const std::string& second) {
    const auto path = scratch.path() / "parts";
    write_tensors(path, {{"x@2x4+0%4:0+2", at::zeros({4})}, {second, at::zeros({4})}});
    return params::SlicedFiles({path}).has("x", {2, 4});
  };
  EXPECT_TRUE(open("x@2x4+0%4:2+2"));
  for (const char* name :
       {"x@", "x@2x4", "x@4x2+0%4:2+2", "x@2x4+1%4:2+2", "x@2x4+-1%4:2+2", "x@2x4+0%0:2+2",
        "x@2x4+0%-4:2+2", "x@2x4+0%4:", "x@2x4+0%4:2+0", "x@2x4+0%4:3+2", "x@2x4+0%4:-2+2",
        "x@2x4+0%4:3+1,2+1", "x@2x4+0%4:2+9223372036854775807", "x@2x4+0%4:2+2,", "x@2x4+0%4",
        "x@2x4+4%", "x@2x4+0%4:1+2", "x@2x4+4"}) {
    EXPECT_THAT([&] { open(name); }, refuses("tensor x", "whole")) << name;
  }
}

}  // namespace
}  // namespace ingot::test
