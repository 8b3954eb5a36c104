#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "parallel/side_stream.h"
#include "params/slice.h"

namespace ingot::params {

/// The values that some tensors have now, for another thread to write while training goes on.
///
/// Nothing is copied at first: weights and moments rest until the next update, and the writer reads
/// them where they lie. Only what it has not reached by then is copied, to host memory. A GPU
/// hands over its part on a side stream, so that training does not queue behind the copies.
class Snapshot {
 public:
  /// The tensors must be contiguous, and must not change until `detach` has returned.
  explicit Snapshot(const NamedTensors& tensors);

  bool empty() const { return pieces_.empty(); }

  /// Writes a safetensors file, with each tensor in its own type, and returns its checksum. Call it
  /// once.
  std::string write(const fs::path& path);
  /// Says that nothing more will be written.
  void abandon();

  /// Returns once the tensors may change, with the bytes that it had to copy. Where those would be
  /// more than `spare_bytes`, it waits for the writer instead.
  int64_t detach(int64_t spare_bytes);

 private:
  struct Piece {
    at::Tensor live;  // undefined once it has been copied
    std::vector<char> bytes;
  };

  void copy_out(Piece& piece);

  std::string header_;
  std::optional<parallel::SideStream> stream_;  // if any of them is on a GPU
  std::mutex mutex_;
  std::condition_variable progress_;
  std::vector<Piece> pieces_;
  int64_t live_bytes_ = 0;
};

}  // namespace ingot::params
