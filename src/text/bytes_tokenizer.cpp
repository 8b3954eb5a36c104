#include "text/bytes_tokenizer.h"

#include "text/byte_alphabet.h"

namespace ingot::text {

TokenizerFiles bytes_tokenizer_files() {
  constexpr TokenId kEndId = 256;
  const std::string end_token = "<|endoftext|>";

  Json definition = Json::parse(R"({
    "version": "1.0",
    "truncation": null,
    "padding": null,
    "added_tokens": [{"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
                      "special": true}],
    "normalizer": null,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                      "use_regex": false},
    "post_processor": null,
    "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                "use_regex": false},
    "model": {"type": "BPE", "vocab": {}, "merges": []}
  })");
  definition["added_tokens"][0].update({{"id", kEndId}, {"content", end_token}});
  auto& vocab = definition["model"]["vocab"];
  for (TokenId id = 0; id < kEndId; ++id) {
    vocab[spell_bytes(std::string(1, static_cast<char>(id)))] = id;
  }
  vocab[end_token] = kEndId;

  return {.path = kBytesTokenizer,
          .definition = json_page(definition),
          .config = {{"bos_token", end_token}, {"eos_token", end_token}}};
}

}  // namespace ingot::text
