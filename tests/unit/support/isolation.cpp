#include "support/scratch.h"
#include "support/variable.h"

namespace ingot::test {
namespace {

/// Keeps every test away from the user's cache and from the network.
class Isolation : public testing::Environment {
  Scratch cache_;
  Variable cache_folder_{"INGOT_CACHE", cache_.path()};
  Variable offline_{"HF_HUB_OFFLINE", "1"};
};

[[maybe_unused]] const auto* const kIsolation = testing::AddGlobalTestEnvironment(new Isolation);

}  // namespace
}  // namespace ingot::test
