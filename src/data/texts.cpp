#include "data/texts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "data/documents.h"
#include "data/parallel_for.h"

namespace ingot::data {

Texts Texts::read(std::vector<fs::path> files, const std::string& text_field) {
  Texts texts{.files = std::move(files)};
  for (size_t file = 0; file < texts.files.size(); ++file) {
    int64_t number = 0;
    for_each_document(texts.files[file], text_field, [&](std::string_view text) {
      ++number;
      if (text.empty()) {
        ++texts.skipped;
      } else {
        texts.documents.push_back({std::string(text), file, number});
      }
      return true;
    });
  }
  return texts;
}

int64_t Texts::bytes() const {
  int64_t total = 0;
  for (const auto& document : documents) total += std::ssize(document.text);
  return total;
}

std::vector<std::vector<text::TokenId>> Texts::tokenize(int64_t first, int64_t count,
                                                        const text::Tokenizer& tokenizer,
                                                        std::optional<int64_t> vocab_size) const {
  std::vector<std::vector<text::TokenId>> results(count);
  parallel_for(count, [&](int64_t index) {
    const Document& document = documents[first + index];
    // Neighbouring results share a cache line, so each is written once.
    std::vector<text::TokenId> ids;
    tokenizer.encode(document.text, ids);
    const int64_t limit = vocab_size.value_or(tokenizer.size());
    const auto stray = std::ranges::find_if(ids, [&](auto id) { return id >= limit; });
    if (stray != ids.end()) {
      throw InputError({
          .place = files[document.file].string(),
          .cause = fmt::format("the token at offset {} of document {}, {:?}, has id {}, outside "
                               "the vocabulary of {} ids",
                               stray - ids.begin(), document.number, tokenizer.bytes_of(*stray),
                               *stray, limit),
          .fix = fmt::format("use the model's own tokenizer, or set model.vocab_size={}",
                             tokenizer.size()),
      });
    }
    results[index] = std::move(ids);
  });
  return results;
}

}  // namespace ingot::data
