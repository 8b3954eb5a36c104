#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/decoder.h"
#include "tasks/task.h"

namespace ingot::tasks {

/// A context, and the texts that may follow it.
struct Question {
  std::string context;
  std::vector<std::string> choices;
  int64_t label = 0;
  std::string joint = " ";  // between the context and a choice; it is scored with the choice

  /// The context with the right choice, as it stands before another question.
  std::string solved() const { return context + joint + choices[label] + "\n\n"; }
};

/// What a model makes of one question.
struct Verdict {
  int64_t label = 0;
  /// The choice with the lowest loss: for each token, in all, and for each character.
  int64_t by_token = 0;
  int64_t by_sum = 0;
  int64_t by_character = 0;
  double answer_loss = 0;  // of the right choice, for each token
  std::vector<double> logprobs;
};

/// Questions as tokens, in passes that keep the choices of each together, so that the model reads
/// what they share once.
class ChoiceSet {
 public:
  /// Whether white space at the end of a context is scored with the choices.
  enum class Trailing { kContext, kChoice };

  /// `examples` go before each context. `setting` is needed only while questions are added.
  ChoiceSet(const Setting& setting, Trailing trailing, std::string examples);

  void add(const Question& question);

  const Workload& workload() const { return workload_; }
  /// The ranks take the passes in turn, and all get every verdict.
  std::vector<Verdict> judge(const model::Decoder& model, const ShareReport& report) const;

 private:
  struct Item {
    int64_t first;  // in `endings_`
    int64_t count;
    int64_t label;
  };

  void add_to_pass(int64_t first);
  Verdict verdict(const Item& item, std::span<const double> losses) const;

  std::shared_ptr<const text::Tokenizer> tokenizer_;
  int64_t window_;
  Trailing trailing_;
  std::string examples_;
  std::vector<Item> items_;
  std::vector<model::Ending> endings_;
  std::vector<int64_t> characters_;   // of each ending's choice
  std::vector<int64_t> pass_starts_;  // in `endings_`
  int64_t last_pass_tokens_ = 0;
  Workload workload_;
};

/// `items`, `accuracy` and `answer_loss`, which go by the loss for each token.
void add_token_figures(std::span<const Verdict> verdicts, TaskScore& score);
/// `acc`, `acc_norm` and `answer_logprob`, as lm-evaluation-harness defines them.
void add_harness_figures(std::span<const Verdict> verdicts, TaskScore& score);

}  // namespace ingot::tasks
