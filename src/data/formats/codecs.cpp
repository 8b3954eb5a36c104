#include "data/formats/codecs.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

namespace ingot::data {
namespace {

class Gzip final : public Codec {
 public:
  Gzip() {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, kGzipHeader + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  std::string_view name() const override { return "gzip"; }
  bool is_between_parts() const override { return between_; }

  size_t unpack(std::string_view& input, std::span<char> output) override {
    if (between_) {
      // Some writers fill their last block with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw CodecError(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    between_ = status == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return output.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
  bool between_ = false;
};

class Zstandard final : public Codec {
 public:
  Zstandard() : context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    // Large dumps are often packed with --long=31.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }
  ~Zstandard() override { ZSTD_freeDCtx(context_); }

  std::string_view name() const override { return "Zstandard"; }
  bool is_between_parts() const override { return between_; }

  size_t unpack(std::string_view& input, std::span<char> output) override {
    if (between_ && input.empty()) return 0;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(status) != 0) throw CodecError(ZSTD_getErrorName(status));
    between_ = status == 0;
    input.remove_prefix(from.pos);
    return to.pos;
  }

 private:
  ZSTD_DCtx* context_;
  bool between_ = false;
};

}  // namespace

std::unique_ptr<Codec> codec_for(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return std::make_unique<Gzip>();
  const bool skippable_frame =
      head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2A\x4D\x18";
  if (head.starts_with("\x28\xB5\x2F\xFD") || skippable_frame) return std::make_unique<Zstandard>();
  return nullptr;
}

}  // namespace ingot::data
