#include "train/sweep_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/checksum.h"
#include "base/gpus.h"
#include "train/resume.h"

namespace ingot::train {
namespace {

/// These say only where something lies. The digests of the tokens stand for them.
constexpr std::array<std::string_view, 4> kPlaceKeys{"data.train", "data.valid", "tokenizer",
                                                     "data.chat_template"};
/// A resume may change these, and yet the final validation loss depends on them.
constexpr std::array<std::string_view, 4> kScoreKeys{"eval.seq_len", "recurrence.eval",
                                                     "checkpoint.from", "checkpoint.reset"};

Site site_of_sweep(const config::Settings& settings, std::optional<int64_t> ranks) {
  Site site = Site::supposed(settings, ranks);
  site.seat = {.on_host = site.ranks, .on_cores = site.ranks};
  return site;
}

sweep::Facts sizes_of(const Plan& plan) {
  return {.seed = plan.config.seed,
          .steps = plan.steps(),
          .tokens = plan.steps() * plan.step_tokens(),
          .parameters = params::parameter_count(plan.work.units),
          .vocabulary = plan.work.shape.vocab,
          .ranks = plan.work.ranks,
          .threads = plan.chosen.contains("threads") ? 0 : plan.config.runtime.threads.value(),
          .gpus = plan.runtime.device.is_cpu() ? 0 : std::ssize(gpu_driver().gpus),
          .memory_bytes = plan.memory.total()};
}

void add_keys(RunConfig run, sweep::Facts& facts) {
  Checksum all;
  run.out.reset();
  for (const auto& key : config::Keys::of(run).list()) {
    all.add(config::to_inline_yaml(key.write()) + "\n");
    if ((key.changes_result && std::ranges::count(kPlaceKeys, key.name) == 0) ||
        std::ranges::count(kScoreKeys, key.name) > 0) {
      facts.definition[key.name] = config::to_json(key.write());
    }
  }
  facts.all_keys = all.digits();
  if (run.checkpoint.upload) facts.destinations["checkpoint.upload"] = *run.checkpoint.upload;
  if (const auto& wandb = run.log.loggers.wandb; wandb && wandb->id)
    facts.destinations["log.wandb.id"] = *wandb->id;
}

void add_validation(const Plan& plan, sweep::Facts& facts) {
  if (plan.validation.tokens() == 0) {
    // The run is then judged by the losses that it logs.
    facts.definition["log.every"] = plan.config.log.every;
    facts.definition["log.mean"] = plan.config.log.mean;
    return;
  }
  const infer::ScoringConfig& scoring = plan.config.eval.scoring;
  Checksum scored;
  int64_t documents = 0;
  plan.dataset->for_each_valid_text([&](std::string_view text) {
    scored.add(fmt::format("{} {} ", text.size(), scoring.max_words.value_or(0)));
    scored.add(text);
    return ++documents != scoring.max_documents;
  });
  if (documents > 0) {
    facts.valid_text = scored.digits();
    scored.add(plan.tokenizer->fingerprint());
  }
  int64_t wanted = scoring.rows.value_or(std::numeric_limits<int64_t>::max());
  for (const auto& rows : plan.dataset->valid_rows(scoring.seq_len.value(), wanted)) {
    for (int64_t row = 0; row < rows->size() && wanted > 0; ++row, --wanted) {
      auto targets = rows->read(row, 1).targets;
      std::erase(targets, data::kIgnored);
      scored.add({reinterpret_cast<const char*>(targets.data()), targets.size() * sizeof(int32_t)});
      // Rows have no figure per byte.
      facts.valid_text.clear();
    }
  }
  facts.valid_tokens = scored.digits();
}

Plan plan_from_start(const config::Settings& settings, const Site& site) {
  const RunConfig given = read_run_config(settings.root());
  given.data.require_train();
  if (!given.checkpoint.from) return make_plan(settings, Json::object(), site);
  Checkpoint checkpoint = find_checkpoint(given.checkpoint.from->source);
  return plan_branch(settings, checkpoint, {}, site);
}

}  // namespace

sweep::Facts facts_for_training(const config::Settings& settings, std::optional<int64_t> ranks) {
  const Plan plan = plan_from_start(settings, site_of_sweep(settings, ranks));
  plan.require_memory();
  sweep::Facts facts = sizes_of(plan);
  facts.training_tokens = plan.dataset->fingerprint();
  add_keys(plan.config, facts);
  add_validation(plan, facts);
  return facts;
}

sweep::Facts facts_for_timing(const config::Settings& settings, std::optional<int64_t> ranks) {
  const Site site = site_of_sweep(settings, ranks);
  bool is_planned = false;
  try {
    const Plan plan = make_plan(settings, Json::object(), site);
    is_planned = true;
    plan.require_memory();
    return sizes_of(plan);
  } catch (const InputError& error) {
    const std::string message = error.what();
    return {.refusal = is_planned ? error.problem().cause : message.substr(0, message.find('\n')),
            .lacks_memory = is_planned};
  }
}

}  // namespace ingot::train
