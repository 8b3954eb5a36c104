#include "hub/address.h"

#include "hub/glob.h"
#include "hub/remote.h"
#include "support/scratch.h"
#include "support/variable.h"

namespace ingot::test {
namespace {

TEST(Address, RedactionLeavesNoCredential) {
  const std::pair<const char*, const char*> cases[] = {
      {"https://me:secret@host:8080/a.jsonl", "https://***@host:8080/a.jsonl"},
      {"HTTPS://secret@host/a.jsonl", "HTTPS://***@host/a.jsonl"},
      {"https://me@mail.org:secret@host/a.jsonl", "https://***@host/a.jsonl"},
      {"https://me:sec/re?t#@host/a.jsonl", "https://***@host/a.jsonl"},
      {"https://host/a.csv?X-Amz-Signature=secret&dl=1&secret", "https://host/a.csv?dl=1&***"},
      {"https://host/a.csv?sig=secret#token=secret", "https://host/a.csv?***"},
      {"hf://secret@datasets/a/b", "hf://***@datasets/a/b"},
      {"s3://me:secret@bucket/a.jsonl", "s3://***@bucket/a.jsonl"},
  };
  for (const auto& [address, shown] : cases) {
    EXPECT_EQ(hub::redacted(address), shown);
    EXPECT_EQ(hub::redacted(shown), shown);
    EXPECT_FALSE(hub::lacks_credentials(address)) << address;
    EXPECT_EQ(hub::lacks_credentials(shown), hub::is_remote(shown)) << shown;
  }
}

TEST(Address, RedactionKeepsWhatIsNoCredential) {
  for (const char* place :
       {"notes/me@home?.txt", "https://host/a@b/c.txt?download=true", "http://[::1]:80/a@b.txt",
        "hf://datasets/a/b@v1/part-?.jsonl", "https://***@host/a.txt#0123456789abcdef"}) {
    EXPECT_EQ(hub::redacted(place), place);
  }
}

TEST(Address, AMessageLosesTheCredentialsOfEachUrlInIt) {
  const std::pair<const char*, const char*> cases[] = {
      {"data.trian=https://me:secret@a/b?sig=secret: unknown key",
       "data.trian=https://***@a/b?***: unknown key"},
      {"'[http://secret@a/b,s3://secret@c/d]'", "'[http://***@a/b,s3://***@c/d]'"},
      {"https://a/b?next=https://c/d&sig=secret", "https://a/b?***"},
      {"/home/me/https:/me:secret@a/b: no such file", "/home/me/https://***@a/b: no such file"},
      {":/ write hf://datasets/OWNER/NAME[@REVISION] or a:/", nullptr},
  };
  for (const auto& [message, shown] : cases) {
    EXPECT_EQ(hub::with_urls_redacted(message), shown != nullptr ? shown : message);
  }
}

TEST(Address, ARevisionEndsAtASlashUnlessItIsARef) {
  const std::array<const char*, 3> cases[] = {
      {"a/b", "main", ""},
      {"a/b/c@d/*.txt", "main", "c@d/*.txt"},
      {"a/b@v1.0/c", "v1.0", "c"},
      {"a/b@feature%2Fx/c", "feature%2Fx", "c"},
      {"a/b@refs/pr/7/c/d", "refs/pr/7", "c/d"},
      {"a/b@~parquet/c", "refs/convert/parquet", "c"},
  };
  for (const auto& [address, revision, path] : cases) {
    std::string_view rest = address;
    const auto name = hub::RepositoryName::take(hub::RepositoryName::Kind::kDataset, rest).value();
    EXPECT_EQ(name.id, "a/b");
    EXPECT_EQ(name.revision, revision);
    EXPECT_EQ(rest, path);
  }
}

TEST(Address, OnlyOwnerAndNameMakeAModelId) {
  for (const char* id : {"Qwen/Qwen3-0.6B", "a/b@step-100", "a/b@refs/pr/1"}) {
    EXPECT_TRUE(hub::names_hub_model(id)) << id;
  }
  for (const char* path : {"bytes", "/a/b", "./b", "../b", "a/..", "a/b/", "a/b/c", "~/b", "a/b@",
                           "my models/b", "a/tokenizer.json"}) {
    EXPECT_EQ(hub::resolve_model(path, hub::Want::kTokenizer), path);
  }
}

TEST(Glob, AStarStaysInOneFolderAndTwoDoNot) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"data/*/*.parquet", "data/a/0.parquet", true},
      {"data/*/*.parquet", "data/a/b/0.parquet", false},
      {"data/**/*.parquet", "data/0.parquet", true},
      {"data/**/*.parquet", "data/a/b/0.parquet", true},
      {"**/a/**/b", "a/x/a/b", true},
      {"**/a/**/b", "x/b", false},
      {"part-0[0-3]?.txt", "part-031.txt", true},
      {"part-0[0-3]?.txt", "part-041.txt", false},
      {"**/*.txt", ".hidden/a.txt", false},
      {".hidden/*", ".hidden/a.txt", true},
  };
  for (const auto& [glob, path, matches] : cases) {
    EXPECT_EQ(hub::glob_matches(glob, path), matches) << glob << " on " << path;
  }
}

TEST(Remote, RefusesWithoutTheNetwork) {
  const Scratch scratch;
  const Variable offline("HF_HUB_OFFLINE", "True");
  const hub::Remote remote({scratch.path(), hub::Cache::kNoLimit}, 1000);
  const auto listing = [&](const char* place) { return [&remote, place] { remote.list(place); }; };
  EXPECT_THAT(listing("hf://a/b/c.txt"), refuses("hf://datasets/OWNER/NAME"));
  EXPECT_THAT(listing("hf://datasets/../b"), refuses("hf://datasets/OWNER/NAME"));
  EXPECT_THAT(listing("hf://datasets/a/b"), refuses("HF_HUB_OFFLINE", "ingot fetch"));
  EXPECT_THAT(listing("https://me:secret@host/a.txt"), refuses("https://***@host/a.txt: "));
  EXPECT_THAT(listing("https://***@host/a.txt"), refuses("saved without its credentials"));
  EXPECT_THAT([] { hub::resolve_model("no-runs/exmaple", hub::Want::kWholeModel); },
              refuses("no-runs/exmaple: no such file or folder"));
}

}  // namespace
}  // namespace ingot::test
