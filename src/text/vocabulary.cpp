#include "text/vocabulary.h"

#include "text/node.h"

namespace ingot::text {

Vocabulary::Vocabulary(const Node& root) {
  constexpr uint64_t kIdLimit = 1 << 24;
  const Node vocab = root.at("model").at("vocab");
  in_model_.reserve(vocab.object().size());
  for (const auto [spelling, value] : vocab.object()) {
    uint64_t id = 0;
    if (value.get(id) != simdjson::SUCCESS || id >= kIdLimit) {
      vocab.malformed(fmt::format("the id of \"{}\" is {:.40}, not a whole number below {}",
                                  spelling, simdjson::minify(value), kIdLimit));
    }
    in_model_[spelling] = static_cast<TokenId>(id);
    assign(spelling, static_cast<TokenId>(id));
  }

  // The tokenizers library numbers new tokens on from the size of the model, whatever id they
  // state, and so must anything that is to agree with it.
  auto next_id = static_cast<TokenId>(in_model_.size());
  const auto list = root.find("added_tokens");
  for (const auto& item : list ? list->items() : std::vector<Node>()) {
    const auto content = item.at("content").text();
    if (content.empty()) continue;
    auto id = find(content);
    if (!id) {
      id = only_added_[content] = next_id++;
      assign(content, *id);
    }
    const bool special = item.flag("special", false);
    added_.push_back({
        .id = *id,
        .content = content,
        .single_word = item.flag("single_word", false),
        .lstrip = item.flag("lstrip", false),
        .rstrip = item.flag("rstrip", false),
        .normalized = item.flag("normalized", !special),
        .special = special,
    });
  }
}

void Vocabulary::assign(std::string_view spelling, TokenId id) {
  if (id >= size()) spellings_.resize(id + 1);
  spellings_[id] = spelling;
}

std::optional<TokenId> Vocabulary::find(std::string_view spelling) const {
  const auto added = only_added_.find(spelling);
  return added != only_added_.end() ? added->second : find_in_model(spelling);
}

std::optional<TokenId> Vocabulary::find_in_model(std::string_view spelling) const {
  const auto found = in_model_.find(spelling);
  return found != in_model_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace ingot::text
