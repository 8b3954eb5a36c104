#include "base/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>

namespace ingot {

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string file_checksum(const fs::path& path) {
  constexpr size_t kPiece = size_t{8} << 20;
  const MappedFile file(path);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  for (size_t at = 0; at < file.bytes().size(); at += kPiece) {
    const auto piece = file.bytes().substr(at, kPiece);
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
    file.release(piece);
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace ingot
