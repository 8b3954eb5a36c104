#include "text/pre_tokenizers.h"

#include <string>

#include "text/byte_alphabet.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

using Emit = PreTokenizer::Emit;
using Step = PreTokenizer::Step;

/// What becomes of the delimiters that a pattern finds.
enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

constexpr std::pair<std::string_view, Behavior> kBehaviors[] = {
    {"Removed", Behavior::kRemoved},
    {"Isolated", Behavior::kIsolated},
    {"MergedWithPrevious", Behavior::kMergedWithPrevious},
    {"MergedWithNext", Behavior::kMergedWithNext},
    {"Contiguous", Behavior::kContiguous},
};

/// Whether two neighbouring spans, each a delimiter or not, belong to one piece.
bool joins(Behavior behavior, bool left_delimits, bool right_delimits) {
  if (behavior == Behavior::kMergedWithPrevious) return !left_delimits && right_delimits;
  if (behavior == Behavior::kMergedWithNext) return left_delimits && !right_delimits;
  return behavior == Behavior::kContiguous && left_delimits == right_delimits;
}

/// The delimiters are the matches, or with `invert` what lies between them.
Step split_by(Regex regex, Behavior behavior, bool invert = false) {
  return [regex = std::move(regex), behavior, invert](std::string_view text, const Emit& emit) {
    size_t begin = 0;  // of the piece being gathered
    size_t end = 0;
    bool last_delimits = false;
    const auto flush = [&] {
      const bool removed = behavior == Behavior::kRemoved && last_delimits;
      if (end > begin && !removed) emit(text.substr(begin, end - begin));
      begin = end;
    };
    const auto add_span = [&](size_t span_end, bool delimits) {
      if (!joins(behavior, last_delimits, delimits)) flush();
      end = span_end;
      last_delimits = delimits;
    };
    regex.for_each_match(text, [&](Regex::Match match) {
      if (match.begin > end) add_span(match.begin, invert);
      add_span(match.end, !invert);
    });
    if (end < text.size()) add_span(text.size(), invert);
    flush();
  };
}

Step split(const Node& node) {
  return split_by(Regex::read(node.at("pattern")), node.at("behavior").choose(kBehaviors),
                  node.flag("invert", false));
}

Step digits(const Node& node) {
  const auto* pattern = node.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)";
  return split_by({pattern, node.place()}, Behavior::kIsolated);
}

Step punctuation(const Node& node) {
  const auto behavior = node.find("behavior");
  return split_by({R"([\p{P}$+<=>^`|~])", node.place()},
                  behavior ? behavior->choose(kBehaviors) : Behavior::kIsolated);
}

Step whitespace_split(const Node& node) {
  return split_by({R"(\s+)", node.place()}, Behavior::kRemoved);
}

Step byte_level(const Node& node) {
  constexpr std::string_view kGpt2Words =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  Step words = [](std::string_view text, const Emit& emit) { emit(text); };
  if (node.flag("use_regex", true)) {
    words = split_by({kGpt2Words, node.place()}, Behavior::kIsolated);
  }
  if (!node.flag("add_prefix_space", true)) return words;
  return [words = std::move(words)](std::string_view text, const Emit& emit) {
    if (text.starts_with(' ')) return words(text, emit);
    words(std::string(" ").append(text), emit);
  };
}

constexpr std::pair<std::string_view, Step (*)(const Node&)> kSteps[] = {
    {"ByteLevel", byte_level},
    {"Split", split},
    {"Digits", digits},
    {"Punctuation", punctuation},
    {"WhitespaceSplit", whitespace_split},
};

void flatten(const Node& node, std::vector<Node>& steps) {
  if (node.at("type").text() != "Sequence") return steps.push_back(node);
  for (const auto& item : node.at("pretokenizers").items()) flatten(item, steps);
}

}  // namespace

PreTokenizer::PreTokenizer(const std::optional<Node>& node) {
  constexpr size_t kMostSteps = 64;  // each is a level of recursion
  std::vector<Node> nodes;
  if (node) flatten(*node, nodes);
  if (nodes.size() > kMostSteps) {
    node->unsupported(fmt::format("more than {} steps are not supported", kMostSteps));
  }
  bool spelled = false;
  for (const auto& step : nodes) {
    steps_.push_back(step.at("type").choose(kSteps)(step));
    if (step.at("type").text() != "ByteLevel") continue;
    if (byte_level_) step.unsupported("a second ByteLevel step is not supported");
    byte_level_ = true;
    // Steps after ByteLevel see its alphabet. If there are none, the detour is saved.
    spelled = &step != &nodes.back();
    if (spelled) {
      steps_.emplace_back([](std::string_view word, const Emit& emit) { emit(spell_bytes(word)); });
    }
  }
  if (spelled) {
    steps_.emplace_back(
        [](std::string_view word, const Emit& emit) { emit(spelled_bytes(word).value()); });
  }
}

void PreTokenizer::run(size_t step, std::string_view text, const Emit& emit) const {
  if (step == steps_.size()) return emit(text);
  if (step + 1 == steps_.size()) return steps_[step](text, emit);
  const auto next = [&](std::string_view piece) { run(step + 1, piece, emit); };
  steps_[step](text, std::cref(next));
}

}  // namespace ingot::text
