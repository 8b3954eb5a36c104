// The input is a line of text, then a tokenizer.json.

#include "text/tokenizer.h"

#include <string>
#include <vector>

#include "base/unicode.h"
#include "target.h"

void ingot::fuzz::run(std::string_view input) {
  auto line = take_line(input);
  line = line.substr(0, valid_utf8_prefix(line));
  const auto tokenizer = text::load_tokenizer(as_file(input));

  // Long enough to be cut.
  std::string text;
  while (text.size() < 3 * text::Tokenizer::kCutContext) text.append(line) += '\n';

  std::vector<text::TokenId> ids;
  tokenizer->encode(text, ids);
  for (const auto id : ids) expect(id >= 0 && id < tokenizer->size(), "ids are below the size");
  tokenizer->decode(ids);
  tokenizer->decode(std::vector<text::TokenId>{-1, 0, 1, 2, 1 << 30});

  std::vector<text::TokenId> again;
  std::vector<text::Extent> extents;
  tokenizer->encode_with_extents(text, again, extents);
  expect(again == ids && extents.size() == ids.size(), "extents change no id");
  for (const auto& extent : extents) {
    expect(extent.begin <= extent.end && extent.end <= text.size(), "extents lie in the text");
  }

  if (const size_t cut = tokenizer->next_cut(text, 0); cut != text.npos) {
    again.clear();
    tokenizer->encode(text.substr(0, cut), again);
    tokenizer->encode_rest(text.substr(cut), again);
    expect(again == ids, "a cut changes no id");
  }
}
