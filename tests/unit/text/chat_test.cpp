#include "text/chat.h"

#include <sstream>

#include "base/random.h"
#include "text/toy_tokenizer.h"

namespace ingot::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using text::ChatError;
using text::ChatFormat;

const fs::path kShared = fs::path(INGOT_SOURCE_DIR).parent_path() / "shared";

const std::string kLoop = "{% for m in messages %}";
const std::string kPrompt = "{% endfor %}{{ '<assistant>' if add_generation_prompt }}";
const std::string kPlain = kLoop + "<{{ m.role }}>{{ m.content }}</s>\n" + kPrompt;

/// Turns that go by their first letter: "uHi" is the user's, "aHello" the assistant's.
Json turns(const std::vector<std::string>& lines) {
  Json messages = Json::array();
  for (const auto& line : lines) {
    const char* role = line[0] == 'u' ? "user" : line[0] == 'a' ? "assistant" : "system";
    messages.push_back({{"role", role}, {"content", line.substr(1)}});
  }
  return messages;
}

std::shared_ptr<const text::Tokenizer> load(ToyTokenizer toy = {}) {
  return toy.add("<s>", {"special"}).add("</s>", {"special"}).load();
}

struct Chat {
  explicit Chat(const std::string& source, std::shared_ptr<const text::Tokenizer> from = load(),
                const Json& variables = Json::object())
      : tokenizer(std::move(from)),
        format(tokenizer,
               source.empty() ? std::nullopt : std::optional(scratch.write("chat.jinja", source)),
               variables) {}

  /// The tokens as text, with «» around those that count.
  std::string marked(const Json& messages, const Json& tools = nullptr) const {
    const auto [ids, answers] = format.encode(messages, tools);
    std::string text;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (answers[i] && (i == 0 || !answers[i - 1])) text += "«";
      text += tokenizer->bytes_of(ids[i]);
      if (answers[i] && (i + 1 == ids.size() || !answers[i + 1])) text += "»";
    }
    return text;
  }

  Scratch scratch;
  std::shared_ptr<const text::Tokenizer> tokenizer;
  ChatFormat format;
};

TEST(Chat, CountsEachAnswerAndItsMarker) {
  const Chat chat(kPlain);
  EXPECT_EQ(
      chat.marked(turns({"aA", "uB", "aC ", "a", "uD"})),
      "<assistant>«A</s>»\n<user>B</s>\n<assistant>«C </s>»\n<assistant>«</s>»\n<user>D</s>\n");
  EXPECT_EQ(chat.marked(turns({"uB"})), "<user>B</s>\n");
  EXPECT_EQ(chat.format.end_of_turn(), chat.tokenizer->eos());
  EXPECT_THAT(chat.format.warnings(), IsEmpty());
}

TEST(Chat, IsNotMisledByAnAnswerThatRepeatsOtherText) {
  const Chat chat(kPlain);
  EXPECT_EQ(chat.marked(turns({"uuser", "auser", "aassistant"})),
            "<user>user</s>\n<assistant>«user</s>»\n<assistant>«assistant</s>»\n");
  EXPECT_EQ(chat.marked(turns({"aA</s>\n<assistant>B", "aC"})),
            "<assistant>«A</s>\n<assistant>B</s>»\n<assistant>«C</s>»\n");
  // The digits of a placeholder.
  EXPECT_EQ(chat.marked(turns({"u7301945826053194000000001", "aA"})),
            "<user>7301945826053194000000001</s>\n<assistant>«A</s>»\n");
}

TEST(Chat, FindsAnswersThatTheTemplateTrimsOrRewrites) {
  const Chat chat(
      "{% for i in range(messages | length) %}"
      "{{ i }}: {{ messages[i].content | trim | upper }}</s>{% endfor %}");
  EXPECT_EQ(chat.marked(turns({"ua", "a b ", "uc", "ad\n"})),
            "0: A</s>1: «B</s>»2: C</s>3: «D</s>»");
}

TEST(Chat, FindsTheSpansThatGenerationTagsWouldGive) {
  const std::vector<std::string> pieces{"a", " ", "\n", "é", "</s>", "<user>", "</s>\n<assistant>"};
  const Random random(0, "chats");
  uint64_t draws = 0;
  const auto below = [&](uint64_t count) { return random.bits(draws++) % count; };
  for (const std::string text : {"{{ m.content }}</s>", "{{ m.content | trim }}</s>"}) {
    const std::string header = kLoop + "<{{ m.role }}>";
    const Chat plain(header + text + "\n" + kPrompt);
    const Chat tagged(header + "{% if m.role == 'user' %}" + text + "{% else %}{% generation %}" +
                      text + "{% endgeneration %}{% endif +%}\n" + kPrompt);
    for (int round = 0; round < 200; ++round) {
      std::vector<std::string> lines(1 + below(5));
      for (auto& line : lines) {
        line = below(2) == 0 ? "u" : "a";
        for (auto left = below(4); left > 0; --left) line += pieces[below(pieces.size())];
      }
      EXPECT_EQ(plain.marked(turns(lines)), tagged.marked(turns(lines)));
    }
  }
}

TEST(Chat, CountsAnAnswerAtTheFirstToken) {
  const Chat chat(kLoop + "{{ m.content }}</s>{% endfor %}");
  EXPECT_EQ(chat.marked(turns({"aA", "uB"})), "«A</s>»B</s>");
}

TEST(Chat, CountsReasoningAndCallsThatChangeTheHeader) {
  const Chat chat(kLoop +
                  "<{{ m.role }}>{% if m.tool_calls %}[call]{{ m.tool_calls | tojson }}<wait>"
                  "{% else %}{{ '[think]' + m.reasoning if m.reasoning }}[say]{{ m.content }}</s>"
                  "{% endif +%}\n" +
                  kPrompt);
  Json messages = turns({"uA", "a", "uB", "aC", "aD"});
  messages[1]["tool_calls"] = {"f"};
  messages[2]["role"] = "tool";
  messages[3]["reasoning"] = "R";
  EXPECT_EQ(chat.marked(messages),
            "<user>[say]A</s>\n<assistant>«[call][\"f\"]<wait>»\n<tool>[say]B</s>\n"
            "<assistant>«[think]R[say]C</s>»\n<assistant>[say]«D</s>»\n");
}

TEST(Chat, TakesTheTemplatesOwnSpans) {
  const Chat chat(kLoop +
                  "{% if m.role == 'assistant' %}{% generation %}A:{{ m.content }}"
                  "{% endgeneration %}{% endif %}</s>{% endfor %}");
  EXPECT_EQ(chat.marked(turns({"uB", "aC"})), "</s>«A:C»</s>");
}

TEST(Chat, TakesAnEosAfterTheLoopAsTheMarkerOnlyIfThereIsNoOther) {
  const Json messages = turns({"uA", "aB"});
  const Chat by_index(
      "{% for i in range(messages | length) %}{{ messages[i].content }}<e>{% endfor %}</s>");
  EXPECT_EQ(by_index.marked(turns({"aA", "uB", "aC"})), "«A<e>»B<e>«C<e>»</s>");
  EXPECT_EQ(Chat(kLoop + "{{ m.content }}\n{% endfor %}</s>").marked(messages), "A\n«B\n</s>»");
  EXPECT_EQ(Chat(kLoop + "{{ m.content }}<e>\n{% endfor %}</s>").marked(messages),
            "A<e>\n«B<e>»\n</s>");
}

TEST(Chat, RefusesRatherThanCountNothing) {
  const Chat chat("{{ messages[0].content }}");
  EXPECT_THAT([&] { chat.marked(turns({"uA", "aB"})); },
              ThrowsMessage<ChatError>(HasSubstr("{% generation %}")));
}

TEST(Chat, RefusesToLoseACallOrToCountItsResult) {
  Json messages = turns({"uA", "a", "uB"});
  messages[1]["tool_calls"] = {"f"};
  messages[2]["role"] = "tool";
  EXPECT_THAT([&] { Chat(kPlain).marked(messages); },
              ThrowsMessage<ChatError>(HasSubstr("would leave out")));
  const Chat inlines(kLoop +
                     "{{ m.content if m.role != 'tool' }}"
                     "{{ m.tool_calls ~ loop.nextitem.content if m.tool_calls }}</s>{% endfor %}");
  EXPECT_THAT([&] { inlines.marked(messages); },
              ThrowsMessage<ChatError>(HasSubstr("cannot tell")));
}

TEST(Chat, CountsATokenThatStraddlesTheHeader) {
  const Chat chat(kLoop + "{{ m.role[0] }}: {{ m.content }}</s>{% endfor %}",
                  load(ToyTokenizer().merge(" ", "B")));
  EXPECT_EQ(chat.marked(turns({"uB", "aB"})), "u: B</s>a:« B</s>»");
}

TEST(Chat, LeavesOutARoleTokenThatSwallowsSpace) {
  const Chat chat(kPlain, load(ToyTokenizer().add("<assistant>", {"rstrip"})));
  EXPECT_EQ(chat.marked(turns({"a B"})), "<assistant>«B</s>»\n");
}

TEST(Chat, JoinsPartsForATemplateThatReadsOnlyStrings) {
  Json messages = turns({"a"});
  messages[0]["content"] =
      Json::parse(R"([{"type":"text","text":"A"},{"type":"text","text":"B"}])");
  EXPECT_EQ(Chat(kPlain).marked(messages), "<assistant>«AB</s>»\n");
  const Chat by_parts(kLoop + "{{ m.content | join('+', attribute='text') }}</s>{% endfor %}");
  EXPECT_EQ(by_parts.marked(messages), "«A+B</s>»");
  EXPECT_EQ(by_parts.marked(turns({"aC"})), "«C</s>»");
}

TEST(Chat, FallsBackOnChatMl) {
  const Json messages = turns({"uA", "aB"});
  const Chat with_markers("", load(ToyTokenizer().add("<|im_start|>").add("<|im_end|>")));
  EXPECT_EQ(with_markers.marked(messages),
            "<s><|im_start|>user\nA<|im_end|>\n<|im_start|>assistant\n«B<|im_end|>»\n</s>");
  EXPECT_EQ(with_markers.format.end_of_turn(), 257);
  EXPECT_EQ(with_markers.format.render(turns({"uA"}), nullptr, true),
            "<s><|im_start|>user\nA<|im_end|>\n<|im_start|>assistant\n");

  const Chat without("");
  EXPECT_EQ(without.marked(messages),
            "<s><|im_start|>user\nA</s>\n<|im_start|>assistant\n«B</s>»\n");
  EXPECT_EQ(without.format.end_of_turn(), without.tokenizer->eos());
  EXPECT_THAT([] { Chat("", ToyTokenizer().load()); }, refuses("data.chat_template", "EOS"));
}

TEST(Chat, WarnsOfAMarkerThatIsNoToken) {
  const Chat chat(kLoop + "{{ m.content }}<end>\n{% endfor %}");
  EXPECT_EQ(chat.format.end_of_turn(), std::nullopt);
  EXPECT_THAT(chat.format.warnings(), testing::ElementsAre(HasSubstr("<end>")));
}

TEST(Chat, NamesThePlaceOfAnError) {
  EXPECT_THAT([] { Chat("\n{% import 'a' %}"); }, refuses("chat.jinja:2", "'import'"));
  EXPECT_THAT([] { Chat("\n{{ raise_exception('No.') }}").marked(turns({"uA"})); },
              ThrowsMessage<ChatError>(testing::MatchesRegex("No. .*chat.jinja:2.")));
}

TEST(Chat, SavesASourceThatNeedsNoVariables) {
  const Json variables = Json::parse(
      R"({"bos_token": null, "eos_token": "E", "x": ["it's\n", null], "add_generation_prompt": false})");
  const Chat chat(
      "\n  {{ bos_token is defined }} {{ eos_token }} {{ x }} {{ add_generation_prompt }}", load(),
      variables);
  const std::string expected = "\n  False E [\"it's\\n\", None] True";
  EXPECT_EQ(chat.format.render(turns({}), nullptr, true), expected);
  EXPECT_EQ(Chat(chat.format.source_to_save()).format.render(turns({}), nullptr, true), expected);
}

TEST(Chat, PrintsADateThatDoesNotDependOnTheClock) {
  const std::string source = "{{ strftime_now('%d %b %Y') }}";
  const Chat fixed(source);
  const Chat chosen(source, load(), {{"strftime_now", "2031-01-02"}});
  EXPECT_EQ(fixed.format.render(turns({}), nullptr, false), "26 Jul 2024");
  EXPECT_EQ(chosen.format.render(turns({}), nullptr, false), "02 Jan 2031");
  EXPECT_NE(fixed.format.fingerprint(), chosen.format.fingerprint());
  EXPECT_EQ(fixed.format.fingerprint(), Chat(source).format.fingerprint());
  EXPECT_THAT([&] { Chat(source, load(), {{"strftime_now", "soon"}}); },
              refuses("data.chat_variables", "soon"));
}

class RealTemplates : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(kShared / "reference/chat")) GTEST_SKIP() << "../shared is not here";
  }

  static Chat chat(const std::string& name,
                   std::shared_ptr<const text::Tokenizer> tokenizer = load()) {
    return Chat(read_file(kShared / "data/chat-templates" / (name + ".jinja")),
                std::move(tokenizer),
                read_json_object(kShared / "reference/chat" / (name + ".json")));
  }

  static std::vector<Json> rows(const std::string& file) {
    std::istringstream lines(read_file(kShared / "reference/chat" / file));
    std::vector<Json> all;
    for (std::string line; std::getline(lines, line);) all.push_back(Json::parse(line));
    return all;
  }
};

TEST_F(RealTemplates, RenderAsTheReferenceAndHaveASpanPerAnswer) {
  const auto conversations = rows("conversations.jsonl");
  for (const auto& file : fs::directory_iterator(kShared / "data/chat-templates")) {
    const std::string name = file.path().stem().string();
    const Chat real = chat(name);
    const auto expected = rows(name + ".rendered.jsonl");
    ASSERT_EQ(expected.size(), conversations.size());
    for (size_t row = 0; row < expected.size(); ++row) {
      SCOPED_TRACE(name + " row " + std::to_string(row + 1));
      const Json& messages = conversations[row]["messages"];
      const auto render = [&] { return real.format.render(messages, nullptr, false); };
      if (expected[row].is_object()) {
        EXPECT_THAT(render, ThrowsMessage<ChatError>(HasSubstr(expected[row].value("error", ""))));
        continue;
      }
      EXPECT_EQ(render(), expected[row].get<std::string>());
      const std::string marked = real.marked(messages);
      const std::string end = std::string(real.format.end_marker()) + "»";
      size_t at = 0;
      for (const auto& message : messages) {
        if (message["role"] != "assistant") continue;
        ASSERT_NE(at = marked.find(end, at), std::string::npos) << marked;
        at += end.size();
      }
      EXPECT_EQ(marked.find("«", at), std::string::npos) << marked;
    }
  }
}

TEST_F(RealTemplates, Qwen3CountsOnlyTheReasoningThatItKeeps) {
  const Chat qwen = chat("qwen3");
  EXPECT_EQ(
      qwen.marked(turns({"uA", "a<think>\nR\n</think>\n\nB", "uC", "a<think>\nS\n</think>\n\nD"})),
      "<|im_start|>user\nA<|im_end|>\n<|im_start|>assistant\n«B<|im_end|>»\n"
      "<|im_start|>user\nC<|im_end|>\n<|im_start|>assistant\n"
      "«<think>\nS\n</think>\n\nD<|im_end|>»\n");
  EXPECT_THAT(qwen.marked(turns({"uA", "aB"})), EndsWith("<think>\n\n</think>\n\n«B<|im_end|>»\n"));
}

TEST_F(RealTemplates, MistralNemoCountsCallsButNotResults) {
  const Json messages = Json::parse(R"([{"role": "user", "content": "A"},
    {"role": "assistant", "tool_calls": [{"id": "123456789", "function": {"name": "f"}}]},
    {"role": "tool", "tool_call_id": "123456789", "content": "B"},
    {"role": "assistant", "content": "C"}])");
  EXPECT_EQ(chat("mistral-nemo").marked(messages),
            R"(<s>[INST]A[/INST]«[TOOL_CALLS][{"name": "f", "id": "123456789"}]</s>»)"
            R"([TOOL_RESULTS]{"content": B, "call_id": "123456789"}[/TOOL_RESULTS]«C</s>»)");
}

TEST_F(RealTemplates, ATokenizerThatAddsABosGetsOnlyTheTemplates) {
  const auto tokenizer = text::load_tokenizer((kShared / "data/tokenizers/tinyllama").string());
  ASSERT_TRUE(tokenizer->adds_bos());
  const Json messages = turns({"uA", "aB"});
  const auto count_bos = [&](const Chat& real) {
    return std::ranges::count(real.format.encode(messages, nullptr).ids, *tokenizer->bos());
  };
  EXPECT_EQ(count_bos(chat("mistral-v0.1", tokenizer)), 1);
  EXPECT_EQ(count_bos(Chat("", tokenizer)), 0);
  EXPECT_THAT(Chat("", tokenizer).marked(messages), HasSubstr("<|assistant|>\n«B</s>»"));
}

}  // namespace
}  // namespace ingot::test
