#include "text/chat_answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "text/jinja/strings.h"

namespace ingot::text {
namespace {

using jinja::Items;
using jinja::Span;
using jinja::Value;

constexpr size_t kNone = std::string_view::npos;

/// A placeholder is this mark and the number of its message. Digits pass through any trimming,
/// escaping or change of case.
constexpr std::string_view kMark = "7301945826053194";
constexpr size_t kNumberSize = 9;
constexpr size_t kPlaceholderSize = kMark.size() + kNumberSize;

/// Where an assistant's message holds more of its answer.
constexpr std::string_view kAnswerFields[] = {"tool_calls", "function_call", "reasoning_content",
                                              "reasoning", "thinking"};

Items with_placeholders(Items messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    if (!has_role(messages[i], "assistant")) continue;
    jinja::Entries fields = messages[i].dict()->entries;
    std::erase_if(fields, [](const auto& field) {
      return std::ranges::count(kAnswerFields, field.first.text()) > 0;
    });
    assign(fields, Value::borrowed("content"),
           Value::owned(fmt::format("{}{:0{}}", kMark, i, kNumberSize)));
    messages[i] = Value::dict_of(std::move(fields));
  }
  return messages;
}

std::string_view part_of(std::string_view text, Span span) {
  return text.substr(span.begin, span.end - span.begin);
}

std::string_view common_prefix(std::string_view a, std::string_view b) {
  return {a.begin(), std::ranges::mismatch(a, b).in1};
}

/// The size of the answer that `rest` starts with, if `gap` surely comes next.
std::optional<size_t> answer_size(std::string_view rest, const Value& content,
                                  std::string_view gap) {
  const auto given = content.is<jinja::String>() ? content.text() : "";
  for (const auto form : {given, jinja::strip(given), jinja::lstrip(given), jinja::rstrip(given)}) {
    if (rest.starts_with(form) && rest.substr(form.size()).starts_with(gap)) return form.size();
  }
  // It was rewritten, so it reaches to the first such gap, unless that could be a part of it.
  const size_t at = jinja::search(rest, gap);
  if (at == kNone || jinja::search(given, gap) != kNone) return std::nullopt;
  return at;
}

}  // namespace

AnswerFinder::AnswerFinder(const ChatTemplate& chat) : chat_(chat) {
  const Value system = make_message("system", Value::borrowed("S"));
  const Value user = make_message("user", Value::borrowed("U"));
  const Value answer = make_message("assistant", Value::borrowed("A"));
  for (const auto& sample :
       {Items{user, answer, user, answer}, Items{system, user, answer, user, answer},
        Items{user, answer}, Items{system, user, answer}}) {
    try {
      learn_from(sample);
      return;
    } catch (const jinja::Error&) {
      continue;  // the template does not take this kind of conversation
    }
  }
}

void AnswerFinder::learn_from(const Items& sample) {
  Items messages = with_placeholders(sample);
  const auto outline = chat_.render(messages, jinja::None{}, false);
  messages.pop_back();
  const std::string prompt = chat_.render(messages, jinja::None{}, true).text;

  const size_t last = outline.text.rfind(kMark);
  if (last == kNone || last + kPlaceholderSize > outline.text.size()) return;
  const auto ending = marker_at(std::string_view(outline.text).substr(last + kPlaceholderSize));
  endings_ = {std::string(ending.substr(0, ending.find(chat_.text_of("eos_token")))),
              std::string(ending)};
  samples_ = frames_of(outline);
  for (const auto& frame : samples_) {
    if (!frame.header) continue;
    // Before reasoning or a call, a header may lack its last line break, or stop where the
    // generation prompt does: at the longest start of it that the prompt has after the question.
    headers_.push_back(*frame.header);
    headers_.emplace_back(jinja::rstrip(*frame.header));
    const auto before = outline.text.substr(0, frame.place.begin - frame.header->size());
    if (&frame == &samples_.back() && prompt.starts_with(before)) {
      const auto shared =
          common_prefix(*frame.header, std::string_view(prompt).substr(before.size()));
      if (!shared.empty()) headers_.emplace_back(shared);
    }
  }
  std::ranges::sort(headers_, std::greater(), &std::string::size);
}

std::string_view AnswerFinder::final_marker() const {
  return samples_.empty() ? std::string_view() : samples_.back().marker;
}

/// The first line of `tail` that is not blank, up to any EOS. If all are blank, it is the marker.
std::string_view AnswerFinder::marker_at(std::string_view tail) const {
  const size_t first = tail.size() - jinja::lstrip(tail).size();
  if (first == tail.size()) return tail;
  const auto line = jinja::rstrip(tail.substr(0, tail.find('\n', first)));
  const auto eos = chat_.text_of("eos_token");
  const size_t at = eos.empty() ? kNone : line.find(eos);
  return at == kNone ? line : line.substr(0, at + eos.size());
}

std::vector<AnswerFinder::Frame> AnswerFinder::frames_of(const jinja::Rendering& outline) const {
  const std::string_view text = outline.text;
  std::vector<Frame> frames;
  auto pass = outline.watched.begin();
  for (size_t at = jinja::search(text, kMark);
       at != kNone && at + kPlaceholderSize <= text.size();) {
    Frame frame{.message = kNone, .place = {at, at + kPlaceholderSize}};
    std::from_chars(&text[at + kMark.size()], text.data() + frame.place.end, frame.message);
    const size_t next = jinja::search(text, kMark, frame.place.end);
    const auto following = text.substr(frame.place.end, next - frame.place.end);

    while (pass != outline.watched.end() && pass->end <= at) ++pass;
    if (pass != outline.watched.end() && pass->begin <= at && pass->end >= frame.place.end) {
      const size_t previous_end = frames.empty() ? 0 : frames.back().place.end;
      frame.header = part_of(text, {std::max(pass->begin, previous_end), at});
      const auto tail = following.substr(0, pass->end - frame.place.end);
      frame.marker = marker_at(tail);
      frame.trailer = tail.substr(frame.marker.size());
    }
    for (const auto& ending : endings_) {
      if (jinja::strip(frame.marker).empty() && ending.size() > frame.marker.size() &&
          following.starts_with(ending)) {
        frame.marker = ending;
      }
    }
    frames.push_back(std::move(frame));
    at = next;
  }
  return frames;
}

std::vector<Span> AnswerFinder::find(const Items& messages, const Value& tools,
                                     const jinja::Rendering& rendering) const {
  if (!rendering.generated.empty()) return rendering.generated;
  if (prints_results_in_answers(messages, tools)) return {};
  auto spans = by_placeholders(messages, tools, rendering.text);
  return spans.empty() ? by_loop_passes(rendering) : spans;
}

bool AnswerFinder::prints_results_in_answers(Items messages, const Value& tools) const {
  bool has_results = false;
  for (auto& message : messages) {
    if (!has_role(message, "tool")) continue;
    message = with_field(message, "content", Value::borrowed(kMark));
    has_results = true;
  }
  if (!has_results) return false;
  const auto outline = chat_.render(messages, tools, false);
  return std::ranges::any_of(outline.watched, [&](Span pass) {
    return jinja::search(part_of(outline.text, pass), kMark) != kNone;
  });
}

std::vector<Span> AnswerFinder::by_placeholders(const Items& messages, const Value& tools,
                                                std::string_view text) const {
  if (jinja::search(text, kMark) != kNone) return {};
  jinja::Rendering outline;
  try {
    outline = chat_.render(with_placeholders(messages), tools, false);
  } catch (const jinja::Error&) {
    return {};  // such as for a tool's result that now follows no call
  }
  const auto frames = frames_of(outline);
  if (frames.empty() || !text.starts_with(part_of(outline.text, {0, frames[0].place.begin}))) {
    return {};
  }
  std::vector<Span> spans;
  size_t at = frames[0].place.begin;
  for (size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = frames[i];
    if (frame.message >= messages.size() || !has_role(messages[frame.message], "assistant"))
      return {};
    const bool is_last = i + 1 == frames.size();
    const auto gap = part_of(
        outline.text, {frame.place.end, is_last ? outline.text.size() : frames[i + 1].place.begin});
    const auto rest = text.substr(at);
    if (is_last && !rest.ends_with(gap)) return {};
    const auto size = is_last
                          ? rest.size() - gap.size()
                          : answer_size(rest, field_of(messages[frame.message], "content"), gap);
    if (!size) return {};
    spans.push_back({at, at + *size + frame.marker.size()});
    at += *size + gap.size();
  }
  return spans;
}

std::vector<Span> AnswerFinder::by_loop_passes(const jinja::Rendering& rendering) const {
  std::vector<Span> spans;
  for (const Span pass : rendering.watched) {
    const auto turn = part_of(rendering.text, pass);
    const auto begin = header_end(turn);
    if (!begin) return {};
    spans.push_back({pass.begin + *begin, pass.begin + *begin + marker_end(turn.substr(*begin))});
  }
  return spans;
}

std::optional<size_t> AnswerFinder::header_end(std::string_view turn) const {
  // The first pass of a loop may print a BOS or a system turn before the header.
  size_t start = kNone;
  std::optional<size_t> end;
  for (const auto& header : headers_) {
    if (const size_t at = jinja::search(turn, header); at < start) {
      start = at;
      end = at + header.size();
    }
  }
  return end;
}

size_t AnswerFinder::marker_end(std::string_view turn) const {
  for (const auto& sample : samples_) {
    if (turn.ends_with(sample.marker + sample.trailer)) return turn.size() - sample.trailer.size();
  }
  return jinja::rstrip(turn).size();
}

}  // namespace ingot::text
