// The input is a chat template.

#include "base/error.h"
#include "target.h"
#include "text/chat.h"

void ingot::fuzz::run(std::string_view input) {
  static const auto tokenizer = text::load_tokenizer(std::string(text::kBytesTokenizer));
  static const auto messages = Json::parse(R"([
    {"role": "system", "content": " Be brief. "},
    {"role": "user", "content": "Wie groß ist <π>?\n"},
    {"role": "assistant", "content": "<think>a</think>3.14",
     "tool_calls": [{"function": {"name": "round", "arguments": {"x": 3.14159, "to": [2, null]}}}]}
  ])");
  static const auto tools = Json::parse(R"([{"name": "round", "strict": true}])");

  const text::ChatFormat format(tokenizer, as_file(input), Json{{"thinks", true}});
  try {
    format.render(messages, nullptr, /*add_generation_prompt=*/true);
    const auto tokens = format.encode(messages, tools);
    expect(tokens.answers.size() == tokens.ids.size(), "each id is marked as an answer or not");
  } catch (const text::ChatError& error) {
    throw InputError(
        {.place = "input", .cause = "refused: " + std::string(error.what()), .fix = "none"});
  }
}
