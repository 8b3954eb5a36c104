#include "text/added_tokens.h"

#include <algorithm>

#include "text/characters.h"

namespace ingot::text {

void AddedTokens::add(std::string_view pattern, const AddedToken& token) {
  if (pattern.empty()) return;
  opens_token_[static_cast<uint8_t>(pattern.front())] = true;
  longest_ = std::max(longest_, pattern.size());
  patterns_.set(pattern, static_cast<int32_t>(tokens_.size()));
  tokens_.push_back(&token);
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, size_t from) const {
  if (tokens_.empty()) return std::nullopt;
  std::optional<Match> longest;
  for (size_t begin = from; begin < text.size() && !longest; ++begin) {
    if (!opens_token_[static_cast<uint8_t>(text[begin])]) continue;
    patterns_.for_each_prefix(text.substr(begin), [&](size_t size, int32_t index) {
      longest = Match{{begin, begin + size}, tokens_[index]};
    });
  }
  return longest;
}

void AddedTokens::split(std::string_view text, const Visit& visit) const {
  size_t done = 0;
  for (auto match = find(text, 0); match; match = find(text, match->extent.end)) {
    const auto [begin, end] = match->extent;
    const AddedToken& token = *match->token;
    if (token.single_word &&
        (ends_with_word(text.substr(0, begin)) || starts_with_word(text.substr(end)))) {
      continue;
    }
    // A token of white space can lie in what the last one has stripped.
    auto plain = text.substr(done, std::max(begin, done) - done);
    if (token.lstrip) plain.remove_suffix(trailing_space(plain));
    if (!plain.empty()) visit({done, done + plain.size()}, std::nullopt);
    visit(match->extent, token.id);
    done = token.rstrip ? std::max(end, done) : end;
    if (token.rstrip) done += leading_space(text.substr(done));
  }
  if (done < text.size()) visit({done, text.size()}, std::nullopt);
}

Seam AddedTokens::carry(const Seam& seam) const {
  const std::string text = seam.left + seam.right;
  const size_t cut = seam.left.size();
  // A token that is partly out of sight could reach this far.
  size_t begin = longest_;
  size_t end = text.size() - std::min(longest_, text.size());
  for (auto match = find(text, 0); match; match = find(text, match->extent.begin + 1)) {
    if (match->extent.begin < cut) {
      begin = std::max(begin, match->extent.end);
    } else {
      end = std::min(end, match->extent.begin);
    }
  }
  while (begin < cut && is_continuation(text[begin])) ++begin;
  while (end > cut && is_continuation(text[end])) --end;
  if (begin >= cut || end <= cut) return {};
  // A token beyond either end could strip the white space there.
  auto left = std::string_view(text).substr(begin, cut - begin);
  auto right = std::string_view(text).substr(cut, end - cut);
  left.remove_prefix(leading_space(left));
  right.remove_suffix(trailing_space(right));
  return {std::string(left), std::string(right)};
}

}  // namespace ingot::text
