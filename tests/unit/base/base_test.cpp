#include <cstring>
#include <set>

#include "base/checksum.h"
#include "base/console.h"
#include "base/memory_pool.h"
#include "base/random.h"
#include "base/stop_signals.h"
#include "base/units.h"
#include "support/scratch.h"

namespace ingot::test {
namespace {

TEST(Random, APermutationHitsEveryIndexOnceAndDependsOnItsName) {
  const Random random(3, "order");
  for (const uint64_t size : {1, 2, 7, 16, 17, 1000}) {
    std::set<uint64_t> seen;
    for (uint64_t index = 0; index < size; ++index) seen.insert(permuted(random, index, size));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
  int agreements = 0;
  for (uint64_t index = 0; index < 1000; ++index) {
    agreements +=
        permuted(random.fork(1), index, 1000) == permuted(random.fork(2), index, 1000) ? 1 : 0;
  }
  EXPECT_LT(agreements, 10);
}

TEST(Random, NormalDrawsHaveTheRightMoments) {
  constexpr int kDraws = 200'000;
  const Random random(0, "moments");
  double sum = 0;
  double squares = 0;
  double fourths = 0;
  for (int index = 0; index < kDraws; ++index) {
    const double x = random.normal(index);
    sum += x;
    squares += x * x;
    fourths += x * x * x * x;
  }
  EXPECT_NEAR(sum / kDraws, 0, 0.01);
  EXPECT_NEAR(squares / kDraws, 1, 0.01);
  EXPECT_NEAR(fourths / kDraws, 3, 0.1);
}

TEST(MemoryPool, BlocksNeverOverlapAndJoinAgain) {
  MemoryPool pool;
  const Random random(0, "pool");
  std::vector<std::string_view> live(50);
  for (uint64_t turn = 0; turn < 3000; ++turn) {
    const size_t slot = random.bits(2 * turn) % live.size();
    const auto mark = static_cast<char>(slot);
    ASSERT_EQ(live[slot].find_first_not_of(mark), std::string_view::npos);
    pool.release(const_cast<char*>(live[slot].data()));
    const size_t size = random.bits(2 * turn + 1) % 5000;
    auto* block = static_cast<char*>(pool.allocate(size));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % MemoryPool::kAlignment, 0);
    std::memset(block, mark, size);
    live[slot] = {block, size};
  }
  for (const auto block : live) pool.release(const_cast<char*>(block.data()));
  EXPECT_EQ(pool.stats().in_use, 0);
  pool.release(pool.allocate(pool.stats().reserved));
  EXPECT_EQ(pool.stats().system_allocations, 1);
}

TEST(MemoryPool, GrowingRequestsDoNotPileUpSegments) {
  MemoryPool pool;
  for (size_t size = 300; size <= 600; size += 100) pool.release(pool.allocate(size << 20));
  EXPECT_EQ(pool.stats().reserved, size_t{600} << 20);
}

TEST(Console, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(console::escape("Grüße\n\t€"), "Grüße\n\t€");
  EXPECT_EQ(console::escape("\x1b[2J\r\a\x7f"), "\\x1b[2J\\x0d\\x07\\x7f");
  EXPECT_EQ(console::escape("\xc2\x9b\xff"), "\\u009b\\xff");
  EXPECT_EQ(console::escape(std::string{'\xe2', '\x80', '\xae', '\0'}), "\\u202e\\x00");
}

TEST(Units, ShowThreeDigits) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(999'600), "1.00M");
  EXPECT_EQ(format_bytes(12.34e9), "12.3 GB");
  EXPECT_EQ(format_duration(187), "3m07s");
  EXPECT_EQ(format_duration(18'120), "5h02m");
}

TEST(Files, AMissingFileSuggestsItsNeighbour) {
  const Scratch scratch;
  scratch.write("book.txt", "text");
  EXPECT_THAT([&] { read_file(scratch.path() / "bok.txt"); },
              refuses("bok.txt", "no such file", "book.txt"));
  EXPECT_THAT([&] { read_file(scratch.path()); }, refuses("cannot be read"));
}

TEST(Files, AStagedFolderAppearsOnlyWhenCommitted) {
  const Scratch scratch;
  const auto old_file = scratch.write("out/old", "1");
  OutputFile(StagedFolder(scratch.path() / "out").path() / "abandoned").write("2");
  EXPECT_TRUE(fs::exists(old_file));
  {
    StagedFolder staged(scratch.path() / "out");
    OutputFile(staged.path() / "new").write("3");
    EXPECT_FALSE(fs::exists(scratch.path() / "out/new"));
    staged.commit();
  }
  EXPECT_EQ(read_file(scratch.path() / "out/new"), "3");
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(scratch.path()), {}), 2);
}

TEST(Files, AFileHasTheChecksumOfItsBytes) {
  const Scratch scratch;
  const std::string bytes = std::string(9 << 20, 'x') + "end";
  EXPECT_EQ(file_checksum(scratch.write("large", bytes)), checksum(bytes));
  EXPECT_NE(checksum(bytes), checksum(bytes + " "));
}

[[noreturn]] void be_terminated_after_a_run(bool during_it_too) {
  {
    const StopSignals signals;
    if (during_it_too) std::raise(SIGTERM);
  }
  std::raise(SIGTERM);
  std::_Exit(0);
}

TEST(StopSignals, ARequestThatIsRepeatedAfterTheStopDoesNotKill) {
  EXPECT_EXIT(be_terminated_after_a_run(true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(be_terminated_after_a_run(false), testing::KilledBySignal(SIGTERM), "");
}

}  // namespace
}  // namespace ingot::test
