#include "tasks/choice_set.h"

#include <algorithm>

#include "data/formats/fields.h"
#include "params/tensors.h"
#include "tasks/fields.h"
#include "text/jinja/strings.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kChoiceTokensPerPass = 2048;

/// The tokens of a run of endings, without those that one shares with the one before it.
int64_t distinct_tokens(std::span<const model::Ending> endings) {
  int64_t tokens = std::ssize(endings.front().ids);
  for (size_t index = 1; index < endings.size(); ++index) {
    const auto& ids = endings[index].ids;
    tokens += ids.end() - std::ranges::mismatch(ids, endings[index - 1].ids).in1;
  }
  return tokens;
}

template <class Projection>
double mean_of(std::span<const Verdict> verdicts, const Projection& value) {
  double sum = 0;
  for (const Verdict& verdict : verdicts) sum += value(verdict);
  return sum / static_cast<double>(verdicts.size());
}

double share_right(std::span<const Verdict> verdicts, int64_t Verdict::* choice) {
  return mean_of(verdicts, [&](const Verdict& one) { return one.*choice == one.label; });
}

}  // namespace

ChoiceSet::ChoiceSet(const Setting& setting, Trailing trailing, std::string examples)
    : tokenizer_(setting.tokenizer),
      window_(setting.window),
      trailing_(trailing),
      examples_(std::move(examples)) {}

void ChoiceSet::add(const Question& question) {
  const std::string context = examples_ + question.context;
  int64_t known = std::ssize(encode_prompt(
      *tokenizer_, trailing_ == Trailing::kChoice ? text::jinja::rstrip(context) : context));
  // No model predicts a first token from nothing.
  const auto start = known == 0 ? tokenizer_->start() : std::nullopt;
  if (start) known = 1;

  const int64_t first = std::ssize(endings_);
  bool cut = false;
  for (const std::string& choice : question.choices) {
    auto ids = encode_prompt(*tokenizer_, context + question.joint + choice);
    if (start) ids.insert(ids.begin(), *start);
    if (known == 0 || ids.size() < 2) {
      throw data::BadRow("a choice and its context leave no token to score",
                         "give the context and each choice some text");
    }
    const int64_t excess = std::max<int64_t>(std::ssize(ids) - window_ - 1, 0);
    cut |= excess > 0;
    // A short choice may have merged into the context's last token.
    const int64_t scored = std::clamp<int64_t>(known - excess, 1, std::ssize(ids) - excess - 1);
    endings_.push_back({.ids = {ids.begin() + excess, ids.end()}, .first = scored});
    characters_.push_back(static_cast<int64_t>(text::jinja::count_characters(choice)));
  }
  items_.push_back({first, std::ssize(question.choices), question.label});
  workload_.items += 1;
  workload_.cut += cut ? 1 : 0;
  add_to_pass(first);
}

void ChoiceSet::add_to_pass(int64_t first) {
  const std::span<const model::Ending> all(endings_);
  const int64_t alone = distinct_tokens(all.subspan(first));
  int64_t added =
      first == 0 ? alone : distinct_tokens(all.subspan(first - 1)) - std::ssize(all[first - 1].ids);
  // Long examples are read once a pass, and must not leave room for only one question.
  const int64_t room = std::max(kChoiceTokensPerPass, 2 * (alone - added));
  if (first == 0 || last_pass_tokens_ + added > room) {
    pass_starts_.push_back(first);
    last_pass_tokens_ = 0;
    added = alone;
  }
  last_pass_tokens_ += added;
  workload_.tokens += added;
}

std::vector<Verdict> ChoiceSet::judge(const model::Decoder& model,
                                      const ShareReport& report) const {
  parallel::Group& ranks = *model.store().options().groups.data;
  const int64_t passes = std::ssize(pass_starts_);
  const auto start_of = [&](int64_t pass) {
    return pass < passes ? pass_starts_[pass] : std::ssize(endings_);
  };
  std::vector<double> own(endings_.size());
  for (int64_t round = 0; round < passes; round += ranks.size()) {
    report(static_cast<double>(round) / static_cast<double>(passes));
    const int64_t first = start_of(round + ranks.rank());
    const int64_t end = start_of(round + ranks.rank() + 1);
    std::ranges::copy(model.score_endings(std::span(endings_).subspan(first, end - first)),
                      own.begin() + first);
  }
  // Each sum has one term that is not zero, so it is exact.
  const auto all = tensors::from_values<double>(own, at::kCPU);
  ranks.all_reduce(all, parallel::Reduction::kSum).wait();
  const std::span losses(all.const_data_ptr<double>(), own.size());

  std::vector<Verdict> verdicts;
  verdicts.reserve(items_.size());
  for (const Item& item : items_) verdicts.push_back(verdict(item, losses));
  return verdicts;
}

Verdict ChoiceSet::verdict(const Item& item, std::span<const double> losses) const {
  Verdict verdict{.label = item.label};
  std::vector<double> by_token;
  std::vector<double> by_character;
  for (int64_t index = item.first; index < item.first + item.count; ++index) {
    const model::Ending& ending = endings_[index];
    by_token.push_back(losses[index] / static_cast<double>(std::ssize(ending.ids) - ending.first));
    by_character.push_back(losses[index] / static_cast<double>(characters_[index]));
    verdict.logprobs.push_back(-losses[index]);
  }
  const auto lowest = [](std::span<const double> values) {
    return std::ranges::min_element(values) - values.begin();
  };
  verdict.by_token = lowest(by_token);
  verdict.by_sum = lowest(losses.subspan(item.first, item.count));
  verdict.by_character = lowest(by_character);
  verdict.answer_loss = by_token[item.label];
  return verdict;
}

void add_token_figures(std::span<const Verdict> verdicts, TaskScore& score) {
  score.figures["items"] = verdicts.size();
  score.figures["accuracy"] = share_right(verdicts, &Verdict::by_token);
  score.figures["answer_loss"] =
      mean_of(verdicts, [](const Verdict& one) { return one.answer_loss; });
  for (const Verdict& one : verdicts)
    score.details.push_back({{"label", one.label}, {"choice", one.by_token}});
}

void add_harness_figures(std::span<const Verdict> verdicts, TaskScore& score) {
  score.figures["acc"] = share_right(verdicts, &Verdict::by_sum);
  score.figures["acc_norm"] = share_right(verdicts, &Verdict::by_character);
  score.figures["answer_logprob"] =
      mean_of(verdicts, [](const Verdict& one) { return one.logprobs[one.label]; });
  for (size_t index = 0; index < verdicts.size(); ++index) {
    score.details.at(index).update({{"acc_choice", verdicts[index].by_sum},
                                    {"acc_norm_choice", verdicts[index].by_character},
                                    {"logprobs", verdicts[index].logprobs}});
  }
}

}  // namespace ingot::tasks
