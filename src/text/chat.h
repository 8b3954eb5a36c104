#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"

namespace ingot::text {

/// A conversation as tokens.
struct ChatTokens {
  std::vector<TokenId> ids;
  std::vector<uint8_t> answers;  // per id: 1 in an assistant's text or its end-of-turn marker
};

/// A conversation that the template refuses or that has no sure answer spans. The caller knows
/// the file and row, and makes an InputError of it.
class ChatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A chat template bound to a tokenizer. Immutable, and safe to share between threads.
class ChatFormat {
 public:
  /// Takes the Jinja in `file` if given, else the tokenizer's own, else ChatML. `variables` go over
  /// the tokenizer's named tokens; a null is undefined. strftime_now tells of a fixed day, or of
  /// the date in a variable of that name. A template that does not parse is an InputError.
  ChatFormat(std::shared_ptr<const Tokenizer> tokenizer, const std::optional<fs::path>& file,
             const Json& variables);

  /// What transformers' apply_chat_template gives. `tools` may be null.
  std::string render(const Json& messages, const Json& tools, bool add_generation_prompt) const;
  /// The whole rendering, tokenized at once with no token added.
  std::vector<TokenId> tokenize(const Json& messages, const Json& tools,
                                bool add_generation_prompt) const;
  /// The same with its answers marked. None is only if there is no answer, or if all are empty and
  /// the template has no end-of-turn marker.
  ChatTokens encode(const Json& messages, const Json& tools) const;

  /// Jinja that renders the same with no variables given: what a saved model carries.
  std::string source_to_save() const;
  /// The token that ends an assistant's turn, if one token does.
  std::optional<TokenId> end_of_turn() const;
  /// The text that ends an assistant's turn; "" if only white space does.
  std::string_view end_marker() const;
  /// What a person who trains with this format should know.
  std::vector<std::string> warnings() const;
  /// Changes whenever a conversation could get another rendering.
  std::string fingerprint() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace ingot::text
