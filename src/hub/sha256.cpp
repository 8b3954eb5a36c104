#include "hub/sha256.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace ingot::hub {
namespace {

class Hasher {
 public:
  explicit Hasher(const EVP_MD* kind) {
    if (!context_ || EVP_DigestInit_ex(context_.get(), kind, nullptr) != 1) {
      throw std::runtime_error("OpenSSL cannot compute a hash");
    }
  }

  void add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  void add(const MappedFile& file, const std::function<void()>& each_piece) {
    constexpr size_t kPiece = size_t{8} << 20;
    for (size_t at = 0; at < file.bytes().size(); at += kPiece) {
      if (each_piece) each_piece();
      const auto piece = file.bytes().substr(at, kPiece);
      add(piece);
      file.release(piece);
    }
  }

  std::string finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &length);
    return fmt::format("{:02x}", fmt::join(digest.data(), digest.data() + length, ""));
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace

std::string sha256(std::string_view bytes) {
  Hasher hasher(EVP_sha256());
  hasher.add(bytes);
  return hasher.finish();
}

std::string file_sha256(const fs::path& path, const std::function<void()>& each_piece) {
  Hasher hasher(EVP_sha256());
  hasher.add(MappedFile(path), each_piece);
  return hasher.finish();
}

std::string file_git_hash(const fs::path& path) {
  const MappedFile file(path);
  Hasher hasher(EVP_sha1());
  hasher.add(fmt::format("blob {}{}", file.bytes().size(), '\0'));
  hasher.add(file, {});
  return hasher.finish();
}

}  // namespace ingot::hub
