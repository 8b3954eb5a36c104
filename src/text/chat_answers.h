#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/chat_template.h"

namespace ingot::text {

/// Finds the assistant's turns in a rendering: their text and end-of-turn marker, without the
/// header or what follows the marker. It tries three ways in turn:
///   1. The template's own {% generation %} blocks.
///   2. A second rendering with a placeholder for each answer. What lies between the placeholders
///      must be in the real rendering too, and the answers are the rest.
///   3. Where reasoning or a tool call changes the text around an answer: what the template's loop
///      printed for that message, less the header and trailer that it gave a sample answer.
class AnswerFinder {
 public:
  /// `chat` must outlive it.
  explicit AnswerFinder(const ChatTemplate& chat);

  /// In order, without overlap. Empty if no way gives a sure result.
  std::vector<jinja::Span> find(const jinja::Items& messages, const jinja::Value& tools,
                                const jinja::Rendering& rendering) const;

  /// The end-of-turn marker of a conversation's last answer. May be empty or white space.
  std::string_view final_marker() const;

 private:
  /// A placeholder in a rendering, and the text that goes with it.
  struct Frame {
    size_t message;
    jinja::Span place;
    std::optional<std::string> header;  // known only if a loop over the messages printed it
    std::string marker;
    std::string trailer;
  };

  void learn_from(const jinja::Items& sample);
  std::vector<Frame> frames_of(const jinja::Rendering& outline) const;
  std::string_view marker_at(std::string_view tail) const;
  /// Such results of tools would pass for a part of the answer.
  bool prints_results_in_answers(jinja::Items messages, const jinja::Value& tools) const;
  std::vector<jinja::Span> by_placeholders(const jinja::Items& messages, const jinja::Value& tools,
                                           std::string_view text) const;
  std::vector<jinja::Span> by_loop_passes(const jinja::Rendering& rendering) const;
  std::optional<size_t> header_end(std::string_view turn) const;
  size_t marker_end(std::string_view turn) const;

  const ChatTemplate& chat_;
  /// What follows the sample's last answer, without any EOS and with it: the markers to look for
  /// where the loop shows none.
  std::vector<std::string> endings_;
  std::vector<Frame> samples_;
  std::vector<std::string> headers_;  // the longest first
};

}  // namespace ingot::text
