#include "text/bpe.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <functional>
#include <limits>
#include <stdexcept>

#include "text/byte_alphabet.h"
#include "text/merge_queue.h"

namespace ingot::text {
namespace {

/// One cache line. A thread's cache is a fixed table in which the newest word takes the slot.
struct alignas(64) CachedWord {
  uint32_t owner = 0;
  uint8_t length = 0;
  uint8_t count = 0;
  std::array<char, 26> bytes;
  std::array<TokenId, 8> ids;
};

CachedWord& cache_slot(std::string_view word) {
  constexpr size_t kSlots = 1 << 15;
  thread_local std::vector<CachedWord> cache(kSlots);
  return cache[std::hash<std::string_view>()(word) % kSlots];
}

uint32_t next_serial() {
  static std::atomic<uint32_t> last = 0;
  return ++last;
}

/// "left right" or ["left", "right"].
std::optional<std::pair<std::string_view, std::string_view>> read_pair(
    simdjson::dom::element item) {
  std::string_view left;
  std::string_view right;
  if (item.get(left) == simdjson::SUCCESS) {
    const size_t space = left.find(' ');
    if (space == std::string_view::npos) return std::nullopt;
    return std::pair(left.substr(0, space), left.substr(space + 1));
  }
  simdjson::dom::array pair;
  if (item.get(pair) || pair.size() != 2 || pair.at(0).get(left) || pair.at(1).get(right)) {
    return std::nullopt;
  }
  return std::pair(left, right);
}

}  // namespace

Bpe::Bpe(const Node& model, const Vocabulary& vocabulary)
    : fuse_unknown_(model.flag("fuse_unk", false)), serial_(next_serial()) {
  if (const auto dropout = model.find("dropout"); dropout && dropout->number() != 0) {
    dropout->unsupported("BPE dropout is not supported");
  }
  for (const char* field : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto affix = model.find(field); affix && !affix->text().empty()) {
      affix->unsupported(fmt::format("word marks (\"{}\") are not supported", affix->text()));
    }
  }
  read_bytes(model, vocabulary);
  read_merges(model.at("merges"), vocabulary);
  if (model.flag("ignore_merges", false)) {
    whole_words_.reserve(vocabulary.model_tokens().size());
    for (const auto& [spelling, id] : vocabulary.model_tokens()) {
      if (auto bytes = spelled_bytes(spelling)) whole_words_.emplace(*std::move(bytes), id);
    }
  }
}

void Bpe::read_bytes(const Node& model, const Vocabulary& vocabulary) {
  for (size_t byte = 0; byte < byte_ids_.size(); ++byte) {
    const auto spelling = spell_bytes(std::string(1, static_cast<char>(byte)));
    byte_ids_[byte] = vocabulary.find_in_model(spelling).value_or(kNone);
  }
  if (std::ranges::count(byte_ids_, kNone) == 0) return;
  if (model.flag("byte_fallback", false)) model.unsupported("byte_fallback is not supported");
  if (const auto name = model.find("unk_token")) {
    unknown_ = vocabulary.find_in_model(name->text()).value_or(kNone);
    if (unknown_ == kNone) name->malformed(fmt::format("\"{}\" is not a token", name->text()));
  }
}

void Bpe::read_merges(const Node& merges, const Vocabulary& vocabulary) {
  size_t count = 0;
  for ([[maybe_unused]] const auto item : merges.array()) ++count;
  if (count == 0) return;
  merges_.resize(std::bit_ceil(2 * count));
  uint32_t rank = 0;
  std::string joined;
  for (const auto item : merges.array()) {
    const auto fail = [&](std::string_view why) {
      merges.malformed(fmt::format("merge {}, {:.80}, {}", rank, simdjson::minify(item), why));
    };
    const auto id_of = [&](std::string_view spelling) {
      const auto id = vocabulary.find_in_model(spelling);
      if (!id) fail(fmt::format("needs \"{}\", which is not in the vocabulary", spelling));
      return *id;
    };
    const auto pair = read_pair(item);
    if (!pair) fail("is not a pair of tokens");
    joined.assign(pair->first).append(pair->second);
    const Merge merge{id_of(pair->first), id_of(pair->second), id_of(joined), rank};
    merges_[slot_of(merge.left, merge.right)] = merge;
    ++rank;
  }
}

size_t Bpe::slot_of(TokenId left, TokenId right) const {
  const uint64_t key = static_cast<uint64_t>(left) << 24 ^ static_cast<uint64_t>(right);
  const size_t mask = merges_.size() - 1;
  size_t slot = key * 0x9e3779b97f4a7c15 >> std::countl_zero(mask);
  while (merges_[slot].result != kNone &&
         (merges_[slot].left != left || merges_[slot].right != right)) {
    slot = (slot + 1) & mask;
  }
  return slot;
}

void Bpe::encode(std::string_view word, std::vector<TokenId>& ids) const {
  if (word.size() == 1) return append_bytes(word, ids);
  if (word.size() > sizeof(CachedWord::bytes)) return encode_uncached(word, ids);
  CachedWord& cached = cache_slot(word);
  if (cached.owner == serial_ && word == std::string_view(cached.bytes.data(), cached.length)) {
    for (size_t index = 0; index < cached.count; ++index) ids.push_back(cached.ids[index]);
    return;
  }
  const size_t first = ids.size();
  encode_uncached(word, ids);
  const auto added = std::span(ids).subspan(first);
  if (added.size() > cached.ids.size()) return;
  cached.owner = serial_;
  cached.length = static_cast<uint8_t>(word.size());
  cached.count = static_cast<uint8_t>(added.size());
  std::ranges::copy(word, cached.bytes.begin());
  std::ranges::copy(added, cached.ids.begin());
}

void Bpe::append_bytes(std::string_view word, std::vector<TokenId>& ids) const {
  bool after_unknown = false;
  for (const uint8_t byte : word) {
    const bool known = byte_ids_[byte] != kNone;
    if (known) {
      ids.push_back(byte_ids_[byte]);
    } else if (unknown_ != kNone && !(fuse_unknown_ && after_unknown)) {
      ids.push_back(unknown_);
    }
    after_unknown = !known;
  }
}

void Bpe::encode_uncached(std::string_view word, std::vector<TokenId>& ids) const {
  if (!whole_words_.empty()) {
    const auto whole = whole_words_.find(std::string(word));
    if (whole != whole_words_.end()) return ids.push_back(whole->second);
  }
  const size_t first = ids.size();
  append_bytes(word, ids);
  if (!merges_.empty()) merge(ids, first);
}

void Bpe::merge(std::vector<TokenId>& ids, size_t first) const {
  if (ids.size() - first > std::numeric_limits<int32_t>::max()) {
    throw std::length_error("a single word is longer than 2 GB");
  }
  struct Link {
    int32_t previous;
    int32_t next;
  };
  // A list threaded through `symbols`, and a queue of the pairs that merge.
  // Entries are not removed when a neighbour merges first, but checked when they come up.
  const std::span symbols = std::span(ids).subspan(first);
  const auto count = static_cast<int32_t>(symbols.size());
  std::vector<Link> links(count);
  MergeQueue queue(count);
  const auto merge_at = [&](int32_t left) -> const Merge* {
    if (left < 0 || symbols[left] == kNone || links[left].next == count) return nullptr;
    const Merge& found = merges_[slot_of(symbols[left], symbols[links[left].next])];
    return found.result != kNone ? &found : nullptr;
  };
  const auto offer = [&](int32_t left) {
    if (const Merge* found = merge_at(left)) queue.push({found->rank, left});
  };
  for (int32_t index = 0; index < count; ++index) {
    links[index] = {index - 1, index + 1};
    offer(index);
  }
  while (const auto entry = queue.pop()) {
    const auto [rank, left] = *entry;
    const Merge* found = merge_at(left);
    if (found == nullptr || found->rank != rank) continue;
    const int32_t right = links[left].next;
    symbols[left] = found->result;
    symbols[right] = kNone;
    links[left].next = links[right].next;
    if (links[left].next < count) links[links[left].next].previous = left;
    offer(links[left].previous);
    offer(left);
  }
  ids.erase(std::remove(ids.end() - count, ids.end(), kNone), ids.end());
}

}  // namespace ingot::text
