#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

namespace ingot::data {

/// Damaged data, in the words of the library that met it.
struct CodecError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Unpacks a series of gzip members or Zstandard frames.
class Codec {
 public:
  Codec() = default;
  virtual ~Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  virtual std::string_view name() const = 0;
  /// Takes bytes off the front of `input`, and says how many it wrote. Throws CodecError.
  virtual size_t unpack(std::string_view& input, std::span<char> output) = 0;
  /// Whether the data may end here.
  virtual bool is_between_parts() const = 0;
};

/// The codec for a file that starts with `head`, or null if it is not packed.
std::unique_ptr<Codec> codec_for(std::string_view head);

}  // namespace ingot::data
