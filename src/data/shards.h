#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/block.h"
#include "data/chat_style.h"
#include "data/formats/records.h"

// The files that `prepare` writes: docs/formats.md gives their layout.
namespace ingot::data {

/// What made a shard.
struct ShardOrigin {
  int64_t vocab_size = 0;
  std::string tokenizer_digest;
  std::optional<ChatStyle> chat;  // empty for text

  static ShardOrigin of(const text::Tokenizer& tokenizer, std::optional<ChatStyle> chat);
  /// Whether it is the same tokenizer, but for tokens added at the end.
  bool fits(const text::Tokenizer& tokenizer) const;

  bool operator==(const ShardOrigin&) const = default;
};

/// A shard, whose windows are its blocks. Damage or a later format is an InputError.
class ShardFile final : public RecordFile {
 public:
  ShardFile(const fs::path& path, std::string name);

  const ShardOrigin& origin() const { return origin_; }

  Content content() const override { return Content::kTokens; }
  std::optional<int64_t> windows() const override { return std::ssize(offsets_) - 1; }
  double share_read() const override { return share_read_; }
  bool read(int64_t window, const RecordVisitor& visit) override;

 private:
  [[noreturn]] void refuse_damage() const;

  std::string name_;
  MappedFile file_;
  ShardOrigin origin_;
  std::vector<size_t> offsets_;  // of each block, then of their end
  double share_read_ = 0;
};

/// Writes blocks into numbered shards in a folder.
class ShardWriter {
 public:
  ShardWriter(fs::path folder, ShardOrigin origin, int64_t shard_bytes = 256'000'000);

  /// Leaves out empty documents, and joins small blocks.
  void add(const Block& block);
  /// Completes the last shard.
  void finish();

 private:
  void write_pending();
  void close_shard();

  fs::path folder_;
  ShardOrigin origin_;
  int64_t shard_bytes_;
  int64_t shards_ = 0;
  Block pending_;
  std::optional<OutputFile> file_;
  std::vector<int64_t> offsets_;
};

}  // namespace ingot::data
