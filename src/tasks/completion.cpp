#include "tasks/completion.h"

#include <algorithm>
#include <array>
#include <limits>
#include <list>

#include "base/units.h"
#include "model/decoder.h"
#include "params/tensors.h"

namespace ingot::tasks {
namespace {

/// The tokens of one sequence's prompt in a pass, which bounds the scores that attention holds.
constexpr int64_t kPromptTokensPerPass = 256;

struct Sequence {
  int64_t index;
  std::vector<text::TokenId> ids;
  model::KvCache cache;
  infer::TextStream stream;
  int64_t generated = 0;
  bool ended = false;
};

model::Continuation unread_part(std::span<const text::TokenId> ids, model::KvCache& cache) {
  const auto rest = ids.subspan(cache.length);
  return {rest.first(std::min(kPromptTokensPerPass, std::ssize(rest))), &cache};
}

bool ends_answer(text::TokenId id, const text::Tokenizer& tokenizer,
                 const CompletionOptions& options) {
  return id == tokenizer.eos() || std::ranges::count(options.end_ids, id) > 0;
}

/// [V], to add to logits so that an id with no token is never chosen.
at::Tensor bar_on_spare_ids(const model::Decoder& model, const text::Tokenizer& tokenizer,
                            const CompletionOptions& options) {
  std::vector<float> bar(model.shape().vocab);
  for (text::TokenId id = 0; id < std::ssize(bar); ++id) {
    if (tokenizer.bytes_of(id).empty() && !ends_answer(id, tokenizer, options))
      bar[id] = -std::numeric_limits<float>::infinity();
  }
  return tensors::from_values<float>(bar, model.store().options().device);
}

/// Ranks share weights, and so go on making passes until all of them are done.
bool any_is_busy(parallel::Group& ranks, bool busy) {
  if (ranks.size() == 1) return busy;
  const auto count = tensors::from_values<double>(std::array{busy ? 1.0 : 0.0}, at::kCPU);
  ranks.all_reduce(count, parallel::Reduction::kSum).wait();
  return count.item<double>() > 0;
}

void extend(Sequence& sequence, text::TokenId id, const text::Tokenizer& tokenizer,
            const CompletionOptions& options, Completion& completion) {
  completion.stopped = ends_answer(id, tokenizer, options);
  if (!completion.stopped) {
    sequence.ids.push_back(id);
    completion.text += sequence.stream.push(tokenizer.bytes_of(id));
    completion.stopped = sequence.stream.ended();
  }
  sequence.ended = completion.stopped || ++sequence.generated == options.max_tokens ||
                   std::ssize(sequence.ids) > options.window;
  if (sequence.ended) completion.text += sequence.stream.finish();
}

}  // namespace

std::vector<std::optional<Completion>> complete_greedily(
    const model::Decoder& model, const text::Tokenizer& tokenizer,
    std::span<const std::vector<text::TokenId>> prompts, const CompletionOptions& options,
    const ShareReport& report) {
  const parallel::Groups& groups = model.store().options().groups;
  const at::Tensor bar = bar_on_spare_ids(model, tokenizer, options);
  const auto& prefix = options.prefix;
  model::KvCache shared;
  while (shared.length < std::ssize(prefix))
    model.next_logits(std::array{unread_part(prefix, shared)});

  std::vector<std::optional<Completion>> completions(prompts.size());
  std::list<Sequence> active;
  int64_t next = groups.data->rank();
  const int64_t own_prompts = ceil_div(std::ssize(prompts) - next, groups.data->size());
  int64_t done = 0;
  while (true) {
    // A new prompt takes the place of each that has ended.
    for (; next < std::ssize(prompts) && std::ssize(active) < options.batch_size;
         next += groups.data->size()) {
      const auto& ids = prompts[next];
      const bool has_prefix =
          ids.size() > prefix.size() && std::equal(prefix.begin(), prefix.end(), ids.begin());
      active.push_back({next, ids, has_prefix ? shared.fork() : model::KvCache(),
                        infer::TextStream(options.text)});
      completions[next].emplace();
    }
    if (!any_is_busy(*groups.all, !active.empty())) return completions;

    std::vector<model::Continuation> parts;
    for (Sequence& sequence : active) parts.push_back(unread_part(sequence.ids, sequence.cache));
    const at::Tensor logits = model.next_logits(parts);
    if (active.empty()) continue;
    const at::Tensor likeliest = std::get<1>(logits.add(bar).max(/*dim=*/1)).cpu();
    const int64_t* id = likeliest.const_data_ptr<int64_t>();
    for (Sequence& sequence : active) {
      if (sequence.cache.length == std::ssize(sequence.ids)) {
        extend(sequence, static_cast<text::TokenId>(*id), tokenizer, options,
               completions[sequence.index].value());
      }
      ++id;
    }
    done += static_cast<int64_t>(active.remove_if([](const Sequence& one) { return one.ended; }));
    auto answers = static_cast<double>(done);
    for (const Sequence& sequence : active)
      answers += static_cast<double>(sequence.generated) / static_cast<double>(options.max_tokens);
    report(answers / static_cast<double>(own_prompts));
  }
}

}  // namespace ingot::tasks
