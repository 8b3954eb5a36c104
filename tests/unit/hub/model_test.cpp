#include <gtest/gtest.h>

#include "hub/remote.h"
#include "support/variable.h"

namespace ingot::test {
namespace {

TEST(HubModel, WhatAnEarlierVersionFetchedServesOffline) {
  const TemporaryFolder home;
  const Variable own("INGOT_CACHE", home.path());
  const Variable shared("HF_HUB_CACHE", (home.path() / "hub"));
  const std::string commit(40, 'a');
  const auto folder = home.path() / "models/acme/former" / commit;
  fs::create_directories(folder);
  write_file_atomically(folder / "config.json", "{}");
  hub::Cache(home.path() / "models/.listings", hub::Cache::kNoLimit)
      .put("listing 1\nacme/former\n",
           R"({"files": [], "pinned": "", "revision": ")" + commit + "\"}");

  EXPECT_EQ(hub::resolve_model("acme/former", hub::Want::kConfigAndTokenizer), folder);
  EXPECT_EQ(hub::pin_model("acme/former", hub::Want::kConfigAndTokenizer), "acme/former@" + commit);
  EXPECT_THROW(hub::resolve_model("acme/former", hub::Want::kWholeModel), InputError);
  EXPECT_EQ(hub::pin_model(folder, hub::Want::kWholeModel), folder);
}

}  // namespace
}  // namespace ingot::test
