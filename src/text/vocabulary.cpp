#include "text/vocabulary.h"

#include "text/node.h"

namespace ingot::text {

Vocabulary::Vocabulary(const Node& root) {
  const Node vocab = root.at("model").at("vocab");
  read_model(vocab);
  // The tokenizers library numbers new tokens on from the size of the model, whatever id they
  // state, and so must anything that is to agree with it.
  auto next_id = static_cast<TokenId>(vocab.is_list() ? spellings_.size() : entries_.size());
  if (const auto list = root.find("added_tokens")) {
    for (const auto& item : list->items()) read_added(item, next_id);
  }
}

void Vocabulary::read_model(const Node& vocab) {
  if (vocab.is_list()) {
    for (const auto item : vocab.array()) {
      std::string_view spelling;
      if (item.at(0).get(spelling) != simdjson::SUCCESS || !item.at(1).is_number()) {
        vocab.malformed(fmt::format("{:.80} is not a token and its score", simdjson::minify(item)));
      }
      assign(spelling, static_cast<TokenId>(size()), /*in_model=*/true);
    }
    return;
  }
  constexpr uint64_t kMostUnusedIds = 1 << 20;
  const uint64_t limit = vocab.object().size() + kMostUnusedIds;
  entries_.reserve(vocab.object().size());
  for (const auto [spelling, value] : vocab.object()) {
    uint64_t id = 0;
    if (value.get(id) != simdjson::SUCCESS || id >= limit) {
      vocab.malformed(fmt::format("the id of \"{:.80}\" is {:.40}, not a whole number below {}",
                                  spelling, simdjson::minify(value), limit));
    }
    assign(spelling, static_cast<TokenId>(id), /*in_model=*/true);
  }
}

void Vocabulary::read_added(const Node& item, TokenId& next_id) {
  const auto content = item.at("content").text();
  if (content.empty()) return;
  if (!find(content)) assign(content, next_id++, /*in_model=*/false);
  const bool special = item.flag("special", false);
  added_.push_back({
      .id = entry_of(content)->id,
      .content = std::string(content),
      .single_word = item.flag("single_word", false),
      .lstrip = item.flag("lstrip", false),
      .rstrip = item.flag("rstrip", false),
      .normalized = item.flag("normalized", !special),
      .special = special,
  });
  added_ids_[added_.back().id] = true;
}

void Vocabulary::assign(std::string_view spelling, TokenId id, bool in_model) {
  if (id >= size()) spellings_.resize(id + 1);
  spellings_[id] = spelling;
  const uint64_t key = key_of(spelling);
  if (const uint32_t* earlier = index_.find(key)) {
    entries_[*earlier].id = id;
    return;
  }
  index_[key] = static_cast<uint32_t>(entries_.size());
  entries_.push_back({std::string(spelling), id, in_model});
}

uint64_t Vocabulary::key_of(std::string_view spelling) const {
  for (uint64_t key = std::hash<std::string_view>()(spelling) >> 1;; ++key) {
    const uint32_t* entry = index_.find(key);
    if (entry == nullptr || entries_[*entry].spelling == spelling) return key;
  }
}

const Vocabulary::Entry* Vocabulary::entry_of(std::string_view spelling) const {
  const uint32_t* entry = index_.find(key_of(spelling));
  return entry != nullptr ? &entries_[*entry] : nullptr;
}

std::optional<TokenId> Vocabulary::find(std::string_view spelling) const {
  const Entry* entry = entry_of(spelling);
  return entry != nullptr ? std::optional(entry->id) : std::nullopt;
}

std::optional<TokenId> Vocabulary::find_in_model(std::string_view spelling) const {
  const Entry* entry = entry_of(spelling);
  return entry != nullptr && entry->in_model ? std::optional(entry->id) : std::nullopt;
}

TokenId Vocabulary::named_by(const Node& name) const {
  const auto id = find_in_model(name.text());
  if (!id) name.malformed(fmt::format("\"{:.80}\" is not a token", name.text()));
  return *id;
}

}  // namespace ingot::text
