#include "text/chat.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/chat_answers.h"
#include "text/jinja/from_json.h"
#include "text/jinja/strings.h"

namespace ingot::text {
namespace {

using jinja::Span;

constexpr std::string_view kChatMlEnd = "<|im_end|>";

/// `turn_end` is set before it.
constexpr std::string_view kChatMl = R"({{ bos_token if bos_token }}
{%- for message in messages %}
  {%- if message.content is not string %}
    {{- raise_exception('the content of a message is not text') }}
  {%- endif %}
  {{- '<|im_start|>' + message.role + '\n' + message.content + turn_end + '\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
{%- elif eos_token and eos_token != turn_end %}
  {{- eos_token }}
{%- endif %}
)";

struct Source {
  std::string jinja;
  std::string origin;  // for messages
};

Source choose_source(const Tokenizer& tokenizer, const std::optional<fs::path>& file) {
  if (file) return {read_text_file(*file), file->string()};
  if (!tokenizer.chat_template().empty()) {
    return {tokenizer.chat_template(), "the tokenizer's chat template"};
  }
  // A model can be stopped only at a token, so the EOS stands in for a marker that is none.
  const auto marker = tokenizer.id_of(kChatMlEnd);
  const bool has_marker = marker && tokenizer.is_added(*marker);
  if (!has_marker && !tokenizer.eos()) {
    throw InputError({
        .key = "data.chat_template",
        .cause = fmt::format("the tokenizer has no chat template, and neither {} nor an EOS token "
                             "to end a turn of ChatML with",
                             kChatMlEnd),
        .fix = "set it to a Jinja file, or name an eos_token in tokenizer_config.json",
    });
  }
  const auto turn_end = has_marker ? fmt::format("'{}'", kChatMlEnd) : "eos_token";
  return {fmt::format("{{% set turn_end = {} %}}\n{}", turn_end, kChatMl), "ChatML"};
}

std::string place_of(const std::string& origin, const jinja::Error& error) {
  return error.line() > 0 ? fmt::format("{}:{}", origin, error.line()) : origin;
}

/// Marks the tokens that hold any byte of an answer, since the model has to produce those.
std::vector<uint8_t> mark(const Tokenizer& tokenizer, std::string_view text,
                          std::span<const TokenId> ids, std::span<const Extent> extents,
                          std::span<const Span> answers) {
  std::vector<uint8_t> marks(ids.size());
  auto answer = answers.begin();
  for (size_t i = 0; i < ids.size(); ++i) {
    auto [begin, end] = extents[i];
    while (answer != answers.end() && (answer->end <= begin || answer->end == answer->begin))
      ++answer;
    if (answer == answers.end()) break;
    if (begin < answer->begin && end > answer->begin && tokenizer.is_added(ids[i])) {
      // A role's token may swallow the white space that an answer starts with.
      end = begin + jinja::rstrip(text.substr(begin, end - begin)).size();
    }
    marks[i] = begin >= answer->begin || end > answer->begin;
  }
  return marks;
}

/// Empties the spans of the assistant's turns that have `"weight": 0`.
void drop_unweighted(const Json& messages, std::vector<Span>& answers) {
  std::vector<bool> dropped;
  for (const Json& message : messages) {
    if (!message.contains("role") || message["role"] != "assistant") continue;
    dropped.push_back(message.value("weight", Json()) == 0);
  }
  if (std::ranges::count(dropped, true) == 0) return;
  if (dropped.size() != answers.size()) {
    throw ChatError(
        "an answer has weight 0, but the template does not print the answers one by one");
  }
  for (size_t turn = 0; turn < answers.size(); ++turn) {
    if (dropped[turn]) answers[turn].end = answers[turn].begin;
  }
}

/// Whether a plain answer's targets include `id`. In doubt they do.
bool counts_in_answer(const ChatFormat& format, TokenId id) {
  const Json chat{{{"role", "user"}, {"content", "A"}}, {{"role", "assistant"}, {"content", "B"}}};
  try {
    const ChatTokens tokens = format.encode(chat, nullptr);
    for (size_t i = 0; i < tokens.ids.size(); ++i) {
      if (tokens.ids[i] == id && tokens.answers[i] != 0) return true;
    }
    return false;
  } catch (const ChatError&) {
    return true;
  }
}

}  // namespace

struct ChatFormat::Parts {
  Parts(std::shared_ptr<const Tokenizer> from, const Source& source, const Json& variables)
      : tokenizer(std::move(from)),
        origin(source.origin),
        chat(source.jinja, tokenizer->named_tokens(), variables),
        answers(chat) {}

  /// The messages, which view `json`.
  jinja::Items messages_of(const Json& json) const {
    if (!json.is_array()) throw ChatError("the conversation is not a list of messages");
    auto messages = jinja::from_json(json).list()->items;
    const auto calls = [](const jinja::Value& turn) {
      return field_of(turn, "tool_calls").truth();
    };
    if (std::ranges::any_of(messages, calls) && !chat.mentions("tool_calls")) {
      throw ChatError(
          fmt::format("{} would leave out the conversation's tool_calls; set "
                      "data.chat_template to a template that prints them",
                      origin));
    }
    return messages;
  }

  /// Many templates print only the roles that they know, and pass over the rest in silence.
  void require_printed(const Json& messages, std::string_view text) const {
    for (const Json& message : messages) {
      if (!message.is_object()) continue;
      const Json role = message.value("role", Json());
      if (!role.is_string() || role == "user" || role == "assistant" || role == "system") continue;
      const Json content = message.value("content", Json());
      if (!content.is_string() || chat.mentions(role.get<std::string>())) continue;
      if (jinja::search(text, jinja::strip(content.get_ref<const std::string&>())) !=
          std::string_view::npos)
        continue;
      throw ChatError(
          fmt::format("{} would leave out a message of the role {}; rename that role, or set "
                      "data.chat_template",
                      origin, role.dump()));
    }
  }

  /// Runs `work`, with the template's errors as ChatError.
  auto guarded(const auto& work) const {
    try {
      return work();
    } catch (const jinja::Error& error) {
      throw ChatError(fmt::format("{} ({})", error.what(), place_of(origin, error)));
    }
  }

  std::shared_ptr<const Tokenizer> tokenizer;
  std::string origin;
  ChatTemplate chat;
  AnswerFinder answers;
};

ChatFormat::ChatFormat(std::shared_ptr<const Tokenizer> tokenizer,
                       const std::optional<fs::path>& file, const Json& variables) {
  const Source source = choose_source(*tokenizer, file);
  try {
    parts_ = std::make_shared<const Parts>(std::move(tokenizer), source, variables);
  } catch (const jinja::Error& error) {
    throw InputError({.place = place_of(source.origin, error),
                      .cause = error.what(),
                      .fix = "correct the template, or set data.chat_template to another one; "
                             "docs/chats.md lists what a template may use"});
  }
}

std::string ChatFormat::render(const Json& messages, const Json& tools,
                               bool add_generation_prompt) const {
  return parts_->guarded([&] {
    return parts_->chat
        .render(parts_->messages_of(messages), jinja::from_json(tools), add_generation_prompt)
        .text;
  });
}

std::vector<TokenId> ChatFormat::tokenize(const Json& messages, const Json& tools,
                                          bool add_generation_prompt) const {
  std::vector<TokenId> ids;
  std::vector<Extent> extents;
  // Unlike encode, this knows the spellings of a lone SentencePiece model's control pieces.
  parts_->tokenizer->encode_with_extents(render(messages, tools, add_generation_prompt), ids,
                                         extents);
  return ids;
}

ChatTokens ChatFormat::encode(const Json& messages, const Json& tools) const {
  return parts_->guarded([&] {
    const auto turns = parts_->messages_of(messages);
    const auto tool_list = jinja::from_json(tools);
    const auto rendering = parts_->chat.render(turns, tool_list, false);
    parts_->require_printed(messages, rendering.text);
    auto answers = parts_->answers.find(turns, tool_list, rendering);
    const auto is_answer = [](const jinja::Value& turn) { return has_role(turn, "assistant"); };
    if (answers.empty() && std::ranges::any_of(turns, is_answer)) {
      throw ChatError(fmt::format(
          "cannot tell where the assistant's text lies in what {} prints; put it between "
          "{{% generation %}} and {{% endgeneration %}} there, or set data.loss_on=all",
          parts_->origin));
    }
    drop_unweighted(messages, answers);
    ChatTokens tokens;
    std::vector<Extent> extents;
    parts_->tokenizer->encode_with_extents(rendering.text, tokens.ids, extents);
    tokens.answers = mark(*parts_->tokenizer, rendering.text, tokens.ids, extents, answers);
    return tokens;
  });
}

std::string ChatFormat::source_to_save() const { return parts_->chat.standalone_source(); }

std::string_view ChatFormat::end_marker() const {
  return jinja::strip(parts_->answers.final_marker());
}

std::optional<TokenId> ChatFormat::end_of_turn() const {
  const Tokenizer& tokenizer = *parts_->tokenizer;
  std::vector<TokenId> ids;
  std::vector<Extent> extents;
  tokenizer.encode_with_extents(end_marker(), ids, extents);
  // An ordinary token would also stop the model in the middle of an answer.
  if (ids.empty() || !tokenizer.is_added(ids.back())) return std::nullopt;
  return ids.back();
}

std::vector<std::string> ChatFormat::warnings() const {
  if (const auto end = end_of_turn()) {
    if (counts_in_answer(*this, *end)) return {};
    return {
        fmt::format("{} has {} outside its {{% generation %}} block, so the model will not learn "
                    "to stop; move it inside",
                    parts_->origin, end_marker())};
  }
  if (end_marker().empty()) {
    return {
        fmt::format("{} prints no marker after an answer, so the model will not learn to stop; "
                    "end the assistant's turn with eos_token",
                    parts_->origin)};
  }
  return {
      fmt::format("{} ends an answer with {}, which is not a token of this tokenizer; "
                  "`ingot generate --chat` stops at that text, but other programs will not",
                  parts_->origin, end_marker())};
}

std::string ChatFormat::fingerprint() const { return checksum(parts_->chat.identity()); }

}  // namespace ingot::text
