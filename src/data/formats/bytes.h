#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ingot::data {

/// The content of a file, unpacked if it is gzip or Zstandard, of which little is in memory at a
/// time. Going back in a packed file starts it over. Damage is an InputError.
class Bytes {
 public:
  virtual ~Bytes() = default;

  /// Shorter than `length` only at the end. Valid until the next call.
  virtual std::string_view view(int64_t offset, int64_t length) = 0;
  /// Frees memory. What lies from `offset` on stays quick to reach.
  virtual void forget_before(int64_t offset) = 0;

  /// Unknown for a packed file.
  virtual std::optional<int64_t> size() const = 0;
  /// About what share of the file lies before an offset that has been viewed.
  virtual double share_before(int64_t offset) const = 0;

  /// The same content, with a position of its own.
  virtual std::unique_ptr<Bytes> clone() const = 0;
};

/// The first bytes of the file say whether it is packed. `name` is for messages.
std::unique_ptr<Bytes> open_bytes(const fs::path& path, const std::string& name);

std::unique_ptr<Bytes> bytes_in_memory(std::string content);

}  // namespace ingot::data
