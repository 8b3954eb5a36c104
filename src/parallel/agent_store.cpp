#include "parallel/agent_store.h"

#include <algorithm>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace ingot::parallel {
namespace {

/// The store outlives a restart, and agents need not agree on how many there have been. So all
/// attempts use one key.
constexpr const char* kNoticeKey = "ingot/leader";

class AgentStore final : public Noticeboard {
 public:
  AgentStore(const std::string& host, const c10d::TCPStoreOptions& options)
      : store_(c10::make_intrusive<c10d::TCPStore>(host, options)) {}

  void pin(const std::string& text) override { store_->set(kNoticeKey, text); }
  std::string read() override {
    return store_->check({kNoticeKey}) ? store_->get_to_str(kNoticeKey) : "";
  }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
};

}  // namespace

std::unique_ptr<Noticeboard> open_agent_store(const Address& address, double seconds) {
  constexpr double kLongest = 1e6;
  const c10d::TCPStoreOptions options{
      .port = static_cast<uint16_t>(address.port),
      .waitWorkers = false,
      .timeout = std::chrono::seconds(static_cast<int64_t>(std::min(seconds, kLongest)) + 1)};
  return std::make_unique<AgentStore>(address.host, options);
}

}  // namespace ingot::parallel
