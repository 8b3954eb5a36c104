#include "text/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/bytes_tokenizer.h"
#include "text/pipeline.h"
#include "text/tokenizer_files.h"

namespace ingot::text {
namespace {

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

[[noreturn]] void refuse_format(const fs::path& path, const std::string& format) {
  throw InputError({
      .place = path.string(),
      .cause = format + " is not supported",
      .fix =
          "give a byte-level BPE as tokenizer.json, which save_pretrained in transformers writes",
  });
}

fs::path find_definition(const fs::path& source) {
  if (!is_present(source)) {
    throw InputError({
        .place = source.string(),
        .key = "tokenizer",
        .cause = "no such file or folder",
        .fix =
            "give bytes, a tokenizer.json or a folder that holds one; download a hub model first",
    });
  }
  if (source.extension() == ".model" && !fs::is_directory(source)) {
    refuse_format(source, "a SentencePiece model");
  }
  if (!fs::is_directory(source)) return source;
  if (is_present(source / kDefinitionFile)) return source / kDefinitionFile;
  if (is_present(source / "tokenizer.model")) {
    refuse_format(source / "tokenizer.model", "a SentencePiece model");
  }
  if (is_present(source / "vocab.json")) refuse_format(source, "vocab.json with merges.txt");
  throw InputError({
      .place = source.string(),
      .cause = "this folder holds no tokenizer.json",
      .fix = "set tokenizer to bytes, a tokenizer.json or a folder that holds one",
  });
}

}  // namespace

std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& source) {
  if (source == kBytesTokenizer) return make_pipeline(bytes_tokenizer_files());
  return make_pipeline(TokenizerFiles::read(find_definition(source)));
}

bool has_tokenizer(const fs::path& folder) {
  return is_present(folder / kDefinitionFile) || is_present(folder / "tokenizer.model") ||
         is_present(folder / "vocab.json");
}

std::optional<TokenId> first_difference(const Tokenizer& a, const Tokenizer& b) {
  for (TokenId id = 0; id < std::min(a.size(), b.size()); ++id) {
    const auto in_a = a.bytes_of(id);
    const auto in_b = b.bytes_of(id);
    if (!in_a.empty() && !in_b.empty() && in_a != in_b) return id;
  }
  return std::nullopt;
}

}  // namespace ingot::text
