#include "text/added_tokens.h"

#include <algorithm>

#include "text/characters.h"

namespace ingot::text {

void AddedTokens::add(std::string_view pattern, const AddedToken& token) {
  if (pattern.empty()) return;
  opens_token_[static_cast<uint8_t>(pattern.front())] = true;
  size_t node = 0;
  for (const char byte : pattern) {
    node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  trie_[node].rule = Rule{token.id, pattern.size(), token.single_word, token.lstrip, token.rstrip};
}

const AddedTokens::Rule* AddedTokens::longest_at_start(std::string_view text) const {
  const Rule* longest = nullptr;
  const TrieNode* node = &trie_.front();
  for (const char byte : text) {
    const auto child = node->children.find(byte);
    if (child == node->children.end()) break;
    node = &trie_[child->second];
    if (node->rule) longest = &*node->rule;
  }
  return longest;
}

void AddedTokens::split(std::string_view text, std::vector<TokenId>& ids,
                        const std::function<void(std::string_view)>& encode_plain) const {
  const auto opens_token = [this](uint8_t byte) { return opens_token_[byte]; };
  size_t done = 0;
  for (size_t next = 0; trie_.size() > 1;) {
    const size_t begin = std::find_if(text.begin() + next, text.end(), opens_token) - text.begin();
    if (begin == text.size()) break;
    const Rule* rule = longest_at_start(text.substr(begin));
    next = begin + (rule != nullptr ? rule->length : 1);
    if (rule == nullptr) continue;
    if (rule->single_word &&
        (ends_with_word(text.substr(0, begin)) || starts_with_word(text.substr(next)))) {
      continue;
    }
    // A token of white space can lie in what the last one has stripped.
    auto plain = text.substr(done, std::max(begin, done) - done);
    if (rule->lstrip) plain.remove_suffix(trailing_space(plain));
    if (!plain.empty()) encode_plain(plain);
    ids.push_back(rule->id);
    done = rule->rstrip ? std::max(next, done) : next;
    if (rule->rstrip) done += leading_space(text.substr(done));
  }
  if (done < text.size()) encode_plain(text.substr(done));
}

}  // namespace ingot::text
