#include "params/snapshot.h"

#include <future>

#include "base/checksum.h"
#include "params/safetensors.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

class Snapshot : public testing::Test {
 protected:
  /// The file that a plain write gives.
  std::string expected() {
    auto bytes = params::safetensors_header(tensors_);
    for (const auto& [name, tensor] : tensors_)
      bytes.append(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    return bytes;
  }
  void change_tensors() {
    for (auto& [name, tensor] : tensors_) tensor.add_(1);
  }

  Scratch scratch_;
  fs::path path_ = scratch_.path() / "snapshot";
  params::NamedTensors tensors_{{"large", tensors::indices(3'000'000, at::kCPU).to(at::kFloat)},
                                {"small", sample_normal({2, 3}, 1)}};
};

TEST_F(Snapshot, CopiesWhatTheWriterHasNotReached) {
  const auto want = expected();
  params::Snapshot snapshot(tensors_);
  EXPECT_EQ(snapshot.detach(/*spare_bytes=*/1 << 30), 4 * 3'000'006);
  change_tensors();
  EXPECT_EQ(snapshot.write(path_), checksum(want));
  EXPECT_TRUE(read_file(path_) == want);
}

TEST_F(Snapshot, WaitsForTheWriterRatherThanTakeMoreThanTheSpareMemory) {
  for (const int64_t spare : {0, 5'000'000}) {
    const auto want = expected();
    params::Snapshot snapshot(tensors_);
    auto writing = std::async(std::launch::async, [&] { snapshot.write(path_); });
    EXPECT_LE(snapshot.detach(spare), spare);
    change_tensors();
    writing.get();
    EXPECT_TRUE(read_file(path_) == want);
  }
}

TEST_F(Snapshot, NobodyWaitsForAWriterThatGaveUp) {
  params::Snapshot snapshot(tensors_);
  auto waiting = std::async(std::launch::async, [&] { return snapshot.detach(0); });
  snapshot.abandon();
  EXPECT_EQ(waiting.get(), 0);
}

}  // namespace
}  // namespace ingot::test
