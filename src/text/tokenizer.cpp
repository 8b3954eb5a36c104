#include "text/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/byte_level_files.h"
#include "text/pipeline.h"
#include "text/sentencepiece.h"
#include "text/tokenizer_files.h"

namespace ingot::text {
namespace {

constexpr std::string_view kSentencePieceNames[] = {kSentencePieceFile, "spiece.model"};

fs::path find_definition(const fs::path& source) {
  if (!is_there(source)) {
    throw InputError({
        .place = source.string(),
        .key = "tokenizer",
        .cause = "no such file or folder",
        .fix = "give bytes, a tokenizer.json, a tokenizer.model, or a folder that holds one",
    });
  }
  if (!fs::is_directory(source)) return source;
  if (is_there(source / kDefinitionFile) && !holds_stand_in(source))
    return source / kDefinitionFile;
  for (const auto name : kSentencePieceNames) {
    if (is_there(source / name)) return source / name;
  }
  if (is_there(source / "vocab.json")) {
    throw InputError({
        .place = source.string(),
        .cause = "vocab.json with merges.txt is not supported",
        .fix = "give a tokenizer.json, which save_pretrained in transformers writes",
    });
  }
  throw InputError({
      .place = source.string(),
      .cause = "this folder holds no tokenizer.json and no tokenizer.model",
      .fix = "set tokenizer to bytes, one of those files, or a folder that holds one",
  });
}

}  // namespace

std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& source) {
  // A BPE with no merges, so that it cannot differ from what it saves.
  if (source == kBytesTokenizer) return make_pipeline(byte_level_files({}));
  auto files = TokenizerFiles::read(find_definition(source));
  return files.path.extension() == ".model" ? make_sentencepiece(std::move(files))
                                            : make_pipeline(files);
}

bool has_tokenizer(const fs::path& folder) {
  const auto holds = [&](std::string_view name) { return is_there(folder / name); };
  return holds(kDefinitionFile) || holds("vocab.json") ||
         std::ranges::any_of(kSentencePieceNames, holds);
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
