#include "data/shards.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/checksum.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

constexpr std::string_view kMagic = "ingot shard\n";
constexpr int64_t kFormatVersion = 1;
constexpr int64_t kFewestBlockTokens = 100'000;

/// Of what the first `size` ids mean, and of how a sample is split. Unlike the tokenizer's
/// fingerprint, it stays the same however the tokenizer is saved.
std::string digest_of(const text::Tokenizer& tokenizer, int64_t size) {
  std::vector<text::TokenId> ids;
  tokenizer.encode("It's 12345.  Größe ½\n\n\tTHE end", ids);
  std::string facts = fmt::format("{}", fmt::join(ids, " "));
  for (text::TokenId id = 0; id < size; ++id) {
    facts += fmt::format(" {}:{}", tokenizer.bytes_of(id).size(), tokenizer.bytes_of(id));
  }
  return checksum(facts);
}

}  // namespace

ShardOrigin ShardOrigin::of(const text::Tokenizer& tokenizer, std::optional<ChatStyle> chat) {
  return {tokenizer.size(), digest_of(tokenizer, tokenizer.size()), std::move(chat)};
}

bool ShardOrigin::fits(const text::Tokenizer& tokenizer) const {
  return vocab_size <= tokenizer.size() && digest_of(tokenizer, vocab_size) == tokenizer_digest;
}

ShardFile::ShardFile(const fs::path& path, std::string name) : name_(std::move(name)), file_(path) {
  const auto bytes = file_.bytes();
  if (!bytes.starts_with(kMagic)) refuse_damage();
  const size_t last_line = bytes.rfind('\n', bytes.size() - 2);
  try {
    const auto footer = Json::parse(bytes.substr(last_line + 1));
    if (const int64_t version = footer.at("format_version"); version > kFormatVersion) {
      throw InputError({
          .place = name_,
          .cause = fmt::format("it has format {}, and this ingot reads up to {}", version,
                               kFormatVersion),
          .fix = "use the newer ingot that wrote it, or prepare the data again",
      });
    }
    origin_ = {footer.at("vocab_size"), footer.at("tokenizer_digest")};
    if (const Json& chat = footer.at("chat"); !chat.is_null()) {
      origin_.chat = ChatStyle{chat.at("template")};
      if (!chat.at("end_of_turn").is_null())
        origin_.chat->end_of_turn = chat["end_of_turn"].get<int>();
    }
    footer.at("offsets").get_to(offsets_);
  } catch (const Json::exception&) {
    refuse_damage();
  }
  if (offsets_.empty() || offsets_.back() != last_line || !std::ranges::is_sorted(offsets_)) {
    refuse_damage();
  }
}

bool ShardFile::read(int64_t window, const RecordVisitor& visit) {
  if (window >= windows()) return false;
  const auto bytes =
      file_.bytes().substr(offsets_[window], offsets_[window + 1] - offsets_[window]);
  const auto block = Block::from_bytes(bytes);
  file_.release(file_.bytes());
  if (!block) refuse_damage();
  share_read_ = static_cast<double>(offsets_[window + 1]) / static_cast<double>(offsets_.back());
  Record record{.place = [&] { return fmt::format("{}, block {}", name_, window + 1); }};
  for (int64_t document = 0; document < block->documents(); ++document) {
    const int64_t first = block->start(document);
    record.ids = block->ids_at(first, block->ends[document] - first);
    record.counts = block->counted_at(first, block->ends[document] - first);
    record.opens = document > 0 || block->opens;
    record.closes = document + 1 < block->documents() || block->closes;
    if (!visit(record)) break;
  }
  return true;
}

void ShardFile::refuse_damage() const {
  throw InputError({.place = name_,
                    .cause = "this is not a whole shard: it is damaged or truncated",
                    .fix = "copy it again, or run `ingot prepare` again"});
}

ShardWriter::ShardWriter(fs::path folder, ShardOrigin origin, int64_t shard_bytes)
    : folder_(std::move(folder)), origin_(std::move(origin)), shard_bytes_(shard_bytes) {}

void ShardWriter::add(const Block& block) {
  if (block.ids.empty()) return;
  if (!block.opens || std::ssize(pending_.ids) >= kFewestBlockTokens) write_pending();
  if (pending_.ids.empty()) pending_.opens = block.opens;
  pending_.closes = block.closes;
  for (int64_t document = 0; document < block.documents(); ++document) {
    const int64_t first = block.start(document);
    const int64_t count = block.ends[document] - first;
    if (count > 0) pending_.add(block.ids_at(first, count), block.counted_at(first, count));
  }
}

void ShardWriter::finish() {
  write_pending();
  if (file_) close_shard();
}

void ShardWriter::write_pending() {
  if (pending_.ids.empty()) return;
  if (!file_) {
    file_.emplace(folder_ / fmt::format("{:06}{}", shards_++, kShardSuffix)).write(kMagic);
    offsets_ = {std::ssize(kMagic)};
  }
  const auto bytes = std::exchange(pending_, {}).to_bytes();
  file_->write(bytes);
  offsets_.push_back(offsets_.back() + std::ssize(bytes));
  if (offsets_.back() >= shard_bytes_) close_shard();
}

void ShardWriter::close_shard() {
  const auto& chat = origin_.chat;
  const Json footer{
      {"format_version", kFormatVersion},
      {"vocab_size", origin_.vocab_size},
      {"tokenizer_digest", origin_.tokenizer_digest},
      {"chat", chat ? Json{{"template", chat->template_source}, {"end_of_turn", chat->end_of_turn}}
                    : Json()},
      {"offsets", offsets_},
  };
  file_->write("\n" + json_line(footer));
  file_.reset();
}

}  // namespace ingot::data
