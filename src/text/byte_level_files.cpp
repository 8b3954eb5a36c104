#include "text/byte_level_files.h"

#include <unordered_set>

#include "text/byte_alphabet.h"

namespace ingot::text {

TokenizerFiles byte_level_files(const ByteLevelBpe& bpe) {
  Json definition = Json::parse(R"({
    "version": "1.0",
    "truncation": null,
    "padding": null,
    "added_tokens": [],
    "normalizer": null,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                      "use_regex": false},
    "post_processor": null,
    "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                "use_regex": false},
    "model": {"type": "BPE", "vocab": {}, "merges": []}
  })");
  if (!bpe.word_pattern.empty()) {
    const Json split = {{"type", "Split"},
                        {"pattern", {{"Regex", bpe.word_pattern}}},
                        {"behavior", "Isolated"},
                        {"invert", false}};
    definition["pre_tokenizer"] = {{"type", "Sequence"},
                                   {"pretokenizers", {split, definition["pre_tokenizer"]}}};
  }

  // Appending to the fields directly spares each insertion a search through all of them.
  auto& vocab = definition["model"]["vocab"].get_ref<Json::object_t&>();
  std::unordered_set<std::string> known;
  const auto add = [&](const std::string& spelling) {
    if (known.insert(spelling).second) vocab.emplace_back(spelling, vocab.size());
  };
  for (int byte = 0; byte < 256; ++byte) add(std::string(spell_byte(static_cast<char>(byte))));
  for (const auto& [left, right] : bpe.merges) {
    definition["model"]["merges"].push_back(spell_bytes(left) + " " + spell_bytes(right));
    add(spell_bytes(left + right));
  }
  auto specials = bpe.special_tokens;
  specials.emplace(specials.begin(), kEndOfText);
  for (const auto& content : specials) {
    definition["added_tokens"].push_back(
        added_token_entry(vocab.size(), content, /*special=*/true));
    add(content);
  }

  return {.path = kBytesTokenizer,
          .definition = json_page(definition),
          .config = {{"bos_token", kEndOfText}, {"eos_token", kEndOfText}}};
}

}  // namespace ingot::text
