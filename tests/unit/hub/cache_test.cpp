#include "hub/cache.h"

#include <dlfcn.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <latch>
#include <thread>
#include <vector>

#include "support/scratch.h"
#include "support/variable.h"

static bool locks_work = true;

/// Takes the place of the system's, to play a file system without locks.
extern "C" int flock(int descriptor, int operation) noexcept {
  static const auto system_flock = reinterpret_cast<int (*)(int, int)>(::dlsym(RTLD_NEXT, "flock"));
  if (locks_work) return system_flock(descriptor, operation);
  errno = ENOLCK;
  return -1;
}

namespace ingot::test {
namespace {

using hub::Cache;
using namespace std::chrono_literals;

Cache::Make writes(const std::string& bytes) {
  return [bytes](const fs::path& file) { OutputFile(file).write(bytes); };
}

void spoil_first_byte(const fs::path& file) { std::fstream(file).put('!'); }

class CacheTest : public testing::Test {
 protected:
  /// Adds an entry of 100 bytes, later than all others by the file system's coarse clock.
  hub::Lease add(const std::string& key) const {
    std::this_thread::sleep_for(12ms);
    return cache.obtain(key, writes(std::string(100, 'x')));
  }

  void TearDown() override { locks_work = true; }

  Scratch scratch;
  fs::path folder = scratch.path() / "cache";
  Cache cache{folder, 350};
};

TEST_F(CacheTest, AnEntryIsMadeOnceAndItsKeyIsNotStored) {
  EXPECT_EQ(cache.find("secret"), nullptr);
  EXPECT_FALSE(fs::exists(folder));
  EXPECT_EQ(read_file(*cache.obtain("secret", writes("first"))), "first");
  EXPECT_EQ(read_file(*Cache(folder, 350).obtain("secret", writes("second"))), "first");
  for (const auto& file : fs::recursive_directory_iterator(folder)) {
    const auto content = file.is_regular_file() ? read_file(file) : "";
    EXPECT_THAT(file.path().string() + content, testing::Not(testing::HasSubstr("secret")));
  }
}

TEST_F(CacheTest, ADamagedEntryIsMadeAgain) {
  const std::vector<Cache::Make> damages{
      [](const fs::path& file) { fs::resize_file(file, 2); },
      [](const fs::path& file) { fs::remove(file); },
      [](const fs::path& file) { fs::resize_file(file.string() + ".record", 20); },
      [](const fs::path& file) {
        const auto changed = fs::last_write_time(file);
        spoil_first_byte(file);
        fs::last_write_time(file, changed);
      },
  };
  for (const auto& damage : damages) {
    const auto held = cache.obtain("key", writes("whole"));
    damage(*held);
    EXPECT_EQ(cache.find("key"), nullptr);
    EXPECT_EQ(read_file(*cache.obtain("key", writes("whole"))), "whole");
  }
}

TEST_F(CacheTest, ALargeEntryIsCheckedAgainOnceItsTimeHasChanged) {
  const auto held = cache.obtain("key", writes(std::string(Cache::kAlwaysVerifiedBytes + 1, 'x')));
  fs::last_write_time(*held, fs::last_write_time(*held) - 1h);
  EXPECT_NE(cache.find("key"), nullptr);
  spoil_first_byte(*held);
  EXPECT_EQ(cache.find("key"), nullptr);
}

TEST_F(CacheTest, TheEntryUsedLongestAgoGoesFirstUnlessItIsLeased) {
  const auto foreign = scratch.write("cache/ab/notes.txt", std::string(1000, 'x'));
  const auto held = add("held");
  add("used again");
  add("old");
  add("used again");
  add("new");
  EXPECT_EQ(cache.find("old"), nullptr);
  for (const char* key : {"held", "used again", "new"}) EXPECT_NE(cache.find(key), nullptr) << key;
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(CacheTest, AKilledMakerLeavesNoEntryAndTheNextOneGoesOn) {
  const pid_t child = ::fork();
  if (child == 0) {
    cache.obtain("key", [](const fs::path& file) {
      OutputFile(file).write("first half, ");
      ::raise(SIGKILL);
    });
  }
  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(cache.find("key"), nullptr);
  const auto entry = cache.obtain("key", [](const fs::path& file) {
    OutputFile(file, OutputFile::Mode::kAppend).write("second half");
  });
  EXPECT_EQ(read_file(*entry), "first half, second half");
}

TEST_F(CacheTest, OthersWaitForTheMakerOrStop) {
  std::latch making(1);
  std::latch may_finish(1);
  const std::jthread maker([&] {
    cache.obtain("key", [&](const fs::path& file) {
      making.count_down();
      may_finish.wait();
      OutputFile(file).write("the maker's");
    });
  });
  making.wait();
  EXPECT_EQ(cache.find("key"), nullptr);
  std::jthread([&](const std::stop_token& stop) {
    EXPECT_EQ(cache.obtain("key", writes("a waiter's"), stop), nullptr);
  }).request_stop();
  may_finish.count_down();
  EXPECT_EQ(read_file(*cache.obtain("key", writes("a waiter's"))), "the maker's");
}

TEST_F(CacheTest, UsersWhoEvictEachOtherAlwaysReadWholeEntries) {
  std::vector<std::jthread> users;
  for (int user = 1; user <= 4; ++user) {
    users.emplace_back([&, user] {
      const Cache own(folder, 350);
      for (int turn = 0; turn < 200; ++turn) {
        const std::string content(100, static_cast<char>('a' + turn * user % 7));
        const auto entry = own.obtain(content, writes(content));
        std::this_thread::yield();
        ASSERT_EQ(read_file(*entry), content);
      }
    });
  }
}

TEST_F(CacheTest, WithoutLocksMakersDoNotShareAFileAndOnlyIdleEntriesGo) {
  locks_work = false;
  const auto entry = cache.obtain("key", [&](const fs::path& file) {
    OutputFile(file).write("one ");
    cache.obtain("key", writes("another maker's"));
    OutputFile(file, OutputFile::Mode::kAppend).write("maker's");
  });
  EXPECT_EQ(read_file(*entry), "one maker's");

  const auto idle = add("idle")->string();
  for (const auto& file : {idle, idle + ".record"}) {
    fs::last_write_time(file, fs::last_write_time(file) - 25h);
  }
  for (const char* key : {"a", "b", "c", "d"}) add(key);
  EXPECT_EQ(cache.find("idle"), nullptr);
  for (const char* key : {"key", "a", "b", "c", "d"}) EXPECT_NE(cache.find(key), nullptr) << key;
}

TEST_F(CacheTest, AReadOnlyCacheServesWhatItHas) {
  const auto entry = *cache.obtain("key", writes("kept"));
  const auto record = entry.string() + ".record";
  fs::permissions(record, fs::perms{0444});
  for (const auto& path : {scratch.path(), folder, entry.parent_path(), entry}) {
    fs::permissions(path, fs::perms{0055}, fs::perm_options::add);
  }
  const pid_t child = ::fork();
  if (child == 0) {
    constexpr uid_t kNobody = 65534;  // permissions do not bind root
    if (::getuid() == 0 && ::setuid(kNobody) != 0) ::_exit(2);
    ::_exit(read_file(*cache.obtain("key", writes("made again"))) == "kept" ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(CacheTest, PutReplacesAnEntry) {
  cache.put("key", "first");
  cache.put("key", "second");
  EXPECT_EQ(read_file(*cache.find("key")), "second");
}

TEST_F(CacheTest, AFolderThatCannotBeWrittenLendsTemporaryFiles) {
  const Cache blocked(scratch.write("a file", "") / "cache", 350);
  auto entry = blocked.obtain("key", writes("for now"));
  const auto file = *entry;
  EXPECT_EQ(read_file(file), "for now");
  entry.reset();
  EXPECT_FALSE(fs::exists(file));
}

TEST(CacheFolder, FollowsTheEnvironment) {
  const Variable home("HOME", "/home/me");
  const Variable unset("INGOT_CACHE", "");
  const Variable no_xdg("XDG_CACHE_HOME", "");
  EXPECT_EQ(hub::default_cache_folder(), "/home/me/.cache/ingot");
  const Variable xdg("XDG_CACHE_HOME", "/scratch");
  EXPECT_EQ(hub::default_cache_folder(), "/scratch/ingot");
  const Variable chosen("INGOT_CACHE", "/shared/cache/");
  EXPECT_EQ(hub::default_cache_folder(), "/shared/cache");
}

}  // namespace
}  // namespace ingot::test
