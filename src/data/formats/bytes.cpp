#include "data/formats/bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "data/formats/codecs.h"

namespace ingot::data {
namespace {

std::string_view part_of(std::string_view bytes, int64_t offset, int64_t length) {
  return bytes.substr(std::min<int64_t>(offset, std::ssize(bytes)), length);
}

/// The bytes as they are, in a mapped file or in a string.
class PlainBytes final : public Bytes {
 public:
  explicit PlainBytes(std::shared_ptr<const MappedFile> file)
      : file_(std::move(file)), content_(file_->bytes()) {}
  explicit PlainBytes(std::shared_ptr<const std::string> text)
      : text_(std::move(text)), content_(*text_) {}

  std::string_view view(int64_t offset, int64_t length) override {
    low_ = std::min(low_, offset);
    high_ = std::max(high_, offset + length);
    return part_of(content_, offset, length);
  }

  void forget_before(int64_t /*offset*/) override {
    // A page fault maps its neighbours too, at most those of one huge page.
    constexpr int64_t kNeighbours = 2 << 20;
    if (file_ && low_ < high_) {
      const int64_t begin = std::max<int64_t>(low_ - kNeighbours, 0);
      file_->release(part_of(content_, begin, high_ + kNeighbours - begin));
    }
    low_ = kNowhere;
    high_ = 0;
  }

  std::optional<int64_t> size() const override { return std::ssize(content_); }

  double share_before(int64_t offset) const override {
    if (offset >= std::ssize(content_)) return 1;
    return static_cast<double>(offset) / static_cast<double>(content_.size());
  }

  std::unique_ptr<Bytes> clone() const override { return std::make_unique<PlainBytes>(*this); }

 private:
  static constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max();

  std::shared_ptr<const MappedFile> file_;
  std::shared_ptr<const std::string> text_;
  std::string_view content_;
  int64_t low_ = kNowhere;  // the range that may be resident
  int64_t high_ = 0;
};

class PackedBytes final : public Bytes {
 public:
  PackedBytes(std::unique_ptr<Bytes> packed, std::string name)
      : packed_(std::move(packed)), name_(std::move(name)) {
    start_over();
  }

  std::string_view view(int64_t offset, int64_t length) override {
    wanted_from_ = std::min(wanted_from_, offset);
    if (offset < start_) start_over();
    while (!ended_ && unpacked() < offset + length) unpack_more();
    return part_of(buffer_, offset - start_, length);
  }

  void forget_before(int64_t offset) override { wanted_from_ = offset; }

  std::optional<int64_t> size() const override { return std::nullopt; }

  double share_before(int64_t offset) const override {
    const double of_unpacked =
        offset < unpacked() ? static_cast<double>(offset) / static_cast<double>(unpacked()) : 1;
    return packed_->share_before(consumed_) * of_unpacked;
  }

  std::unique_ptr<Bytes> clone() const override {
    return std::make_unique<PackedBytes>(packed_->clone(), name_);
  }

 private:
  static constexpr int64_t kStep = 256 << 10;

  int64_t unpacked() const { return start_ + std::ssize(buffer_); }

  void start_over() {
    codec_ = codec_for(packed_->view(0, kStep));
    buffer_.clear();
    consumed_ = start_ = 0;
    ended_ = false;
  }

  void unpack_more() {
    // Waiting for half of the buffer keeps the moves linear in the size of the file.
    const int64_t unwanted = std::min(wanted_from_, unpacked()) - start_;
    if (unwanted * 2 > std::ssize(buffer_)) {
      buffer_.erase(0, unwanted);
      start_ += unwanted;
    }
    packed_->forget_before(consumed_);
    auto input = packed_->view(consumed_, kStep);
    const size_t offered = input.size();
    size_t written = 0;
    try {
      written = codec_->unpack(input, output_);
    } catch (const CodecError& error) {
      refuse(fmt::format("is damaged ({})", error.what()));
    }
    buffer_.append(output_, 0, written);
    consumed_ += static_cast<int64_t>(offered - input.size());
    if (offered > 0 || written > 0) return;
    if (!codec_->is_between_parts()) refuse("is cut short");
    ended_ = true;
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    throw InputError({.place = name_,
                      .cause = fmt::format("this {} file {}", codec_->name(), fault),
                      .fix = "download or copy it again"});
  }

  std::unique_ptr<Bytes> packed_;
  std::string name_;
  std::unique_ptr<Codec> codec_;
  int64_t consumed_ = 0;  // of the packed bytes
  std::string output_ = std::string(kStep, '\0');
  std::string buffer_;  // the content from `start_` on
  int64_t start_ = 0;
  int64_t wanted_from_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Bytes> open_bytes(const fs::path& path, const std::string& name) {
  const auto file = std::make_shared<const MappedFile>(path);
  auto plain = std::make_unique<PlainBytes>(file);
  if (!codec_for(file->bytes())) return plain;
  return std::make_unique<PackedBytes>(std::move(plain), name);
}

std::unique_ptr<Bytes> bytes_in_memory(std::string content) {
  return std::make_unique<PlainBytes>(std::make_shared<const std::string>(std::move(content)));
}

}  // namespace ingot::data
