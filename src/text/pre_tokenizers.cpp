#include "text/pre_tokenizers.h"

#include "text/byte_alphabet.h"
#include "text/characters.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

using Emit = PreTokenizer::Emit;
using Gap = PreTokenizer::Gap;
using Step = PreTokenizer::Step;
using Steps = std::vector<Step>;
using enum Gap::State;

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
Step split_by(const Regex& regex, Behavior behavior, bool invert = false) {
  const auto split = [=](Piece piece, const Emit& emit) {
    piece.continued = false;
    size_t begin = 0;  // of the word being gathered
    size_t end = 0;
    bool last_delimits = false;
    const auto flush = [&] {
      const bool removed = behavior == Behavior::kRemoved && last_delimits;
      if (end > begin && !removed) emit(piece.part(begin, end));
      begin = end;
    };
    const auto add_span = [&](size_t span_end, bool delimits) {
      if (!joins(behavior, last_delimits, delimits)) flush();
      end = span_end;
      last_delimits = delimits;
    };
    regex.for_each_match(piece.text, [&](Regex::Match match) {
      if (match.begin > end) add_span(match.begin, invert);
      add_span(match.end, !invert);
    });
    if (end < piece.text.size()) add_span(piece.text.size(), invert);
    flush();
  };
  const auto carry = [=](Gap gap) -> Gap {
    if (!regex.separates(gap.left, gap.right)) return {.state = kUnsafe};
    const bool isolates = behavior == Behavior::kRemoved || behavior == Behavior::kIsolated;
    gap.state = isolates && regex.borders(gap.left, gap.right) ? kBetweenWords : kEitherWay;
    return gap;
  };
  return {split, carry};
}

/// Writes spaces as `mark`, and puts one before a piece that lacks it, as `prepend` says.
Step mark_spaces(const std::string& mark, Metaspace::Prepend prepend) {
  using enum Metaspace::Prepend;
  const auto split = [=](const Piece& piece, const Emit& emit) {
    Rewrite text(piece);
    const bool wanted = prepend == kFirst ? piece.opening > 0 : prepend == kAlways;
    if (wanted && !piece.continued && piece.text[0] != ' ' && !piece.text.starts_with(mark)) {
      text.replace(0, mark);
    }
    for (size_t space = 0; (space = text.rest().find(' ')) != std::string_view::npos;) {
      text.keep(space);
      text.replace(1, mark);
    }
    text.keep_rest();
    emit(text.result());
  };
  const auto carry = [prepend, marked = first_character(mark)](Gap gap) {
    if (gap.left == ' ') gap.left = marked;
    if (gap.right == ' ') gap.right = marked;
    // After a step that splits, the rest of a word cannot be told from a new one.
    if (prepend == kAlways && gap.state == kEitherWay && gap.right != marked) gap.state = kUnsafe;
    return gap;
  };
  return {split, carry};
}

Step spell() {
  const auto split = [](const Piece& piece, const Emit& emit) {
    Rewrite text(piece);
    spell_rest(text);
    emit(text.result());
  };
  return {split, [](Gap /*gap*/) { return Gap{.state = kUnsafe}; }};
}

Steps split(const Node& node) {
  return {split_by(Regex::read(node.at("pattern")), node.at("behavior").choose(kBehaviors),
                   node.flag("invert", false))};
}

Steps digits(const Node& node) {
  const auto* pattern = node.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)";
  return {split_by({pattern, node.place()}, Behavior::kIsolated)};
}

Steps punctuation(const Node& node) {
  const auto behavior = node.find("behavior");
  return {split_by({R"([\p{P}$+<=>^`|~])", node.place()},
                   behavior ? behavior->choose(kBehaviors) : Behavior::kIsolated)};
}

Steps whitespace_split(const Node& node) {
  return {split_by({R"(\s+)", node.place()}, Behavior::kRemoved)};
}

Steps whitespace(const Node& node) {
  return {split_by({R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)", node.place()},
                   Behavior::kRemoved, /*invert=*/true)};
}

Steps bert(const Node& node) { return {whitespace_split(node).front(), punctuation(node).front()}; }

Steps delimiter(const Node& node) {
  return {
      split_by(Regex::literal(node.at("delimiter").character(), node.place()), Behavior::kRemoved)};
}

Steps metaspace(const Node& node) {
  const Metaspace settings(node);
  Steps steps = {mark_spaces(settings.mark, settings.prepend)};
  if (!node.flag("split", true)) return steps;
  steps.push_back(split_by(Regex::literal(settings.mark, node.place()), Behavior::kMergedWithNext));
  steps.back().carry = [marked = first_character(settings.mark)](Gap gap) {
    gap.state = gap.right == marked ? kBetweenWords : kEitherWay;
    return gap;
  };
  return steps;
}

Steps byte_level(const Node& node) {
  constexpr std::string_view kGpt2Words =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  Steps steps;
  if (node.flag("add_prefix_space", true)) {
    steps.push_back(mark_spaces(" ", Metaspace::Prepend::kAlways));
  }
  if (node.flag("use_regex", true)) {
    steps.push_back(split_by({kGpt2Words, node.place()}, Behavior::kIsolated));
  }
  steps.push_back(spell());
  return steps;
}

constexpr std::pair<std::string_view, Steps (*)(const Node&)> kPreTokenizers[] = {
    {"BertPreTokenizer", bert}, {"ByteLevel", byte_level},  {"CharDelimiterSplit", delimiter},
    {"Digits", digits},         {"Metaspace", metaspace},   {"Punctuation", punctuation},
    {"Split", split},           {"Whitespace", whitespace}, {"WhitespaceSplit", whitespace_split},
};

}  // namespace

Metaspace::Metaspace(const Node& node) : mark(node.at("replacement").character()) {
  static constexpr std::pair<std::string_view, Prepend> kSchemes[] = {
      {"always", Prepend::kAlways}, {"first", Prepend::kFirst}, {"never", Prepend::kNever}};
  if (const auto scheme = node.find("prepend_scheme")) prepend = scheme->choose(kSchemes);
  if (!node.flag("add_prefix_space", true)) prepend = Prepend::kNever;
}

PreTokenizer::PreTokenizer(const std::optional<Node>& node) {
  if (!node) return;
  for (const auto& item : node->steps("pretokenizers")) {
    for (auto& step : item.at("type").choose(kPreTokenizers)(item))
      steps_.push_back(std::move(step));
    leaves_spelling_ = item.at("type").text() == "ByteLevel";
    if (leaves_spelling_ && byte_level_)
      item.unsupported("a second ByteLevel step is not supported");
    byte_level_ |= leaves_spelling_;
  }
  if (leaves_spelling_) steps_.pop_back();
}

void PreTokenizer::run(size_t step, const Piece& piece, const Emit& emit) const {
  if (step == steps_.size()) return emit(piece);
  if (step + 1 == steps_.size()) return steps_[step].split(piece, emit);
  const auto next = [&](const Piece& part) { run(step + 1, part, emit); };
  steps_[step].split(piece, std::cref(next));
}

Gap PreTokenizer::carry(Gap gap) const {
  for (const auto& step : steps_) {
    gap = step.carry(gap);
    if (gap.state == kUnsafe || gap.state == kBetweenWords) break;
  }
  return gap;
}

}  // namespace ingot::text
