#include "base/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace ingot {

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

Checksum::Checksum() : state_(XXH3_createState(), XXH3_freeState) {
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void Checksum::add(std::string_view bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

std::string Checksum::digits() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(static_cast<XXH3_state_t*>(state_.get())));
}

std::string file_checksum(const fs::path& path) {
  constexpr size_t kPiece = size_t{8} << 20;
  const MappedFile file(path);
  Checksum sum;
  for (size_t at = 0; at < file.bytes().size(); at += kPiece) {
    const auto piece = file.bytes().substr(at, kPiece);
    sum.add(piece);
    file.release(piece);
  }
  return sum.digits();
}

}  // namespace ingot
