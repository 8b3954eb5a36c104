#include "train/idle_run_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "data/idle_keys.h"
#include "model/cost.h"
#include "train/defaults.h"

namespace ingot::train {
namespace {

void warn_of_idle_ranks(const Plan& plan) {
  const parallel::Mesh mesh = plan.mesh();
  plan.config.parallel.warn_of_idle_keys(mesh);
  if (const int64_t rows = plan.config.train.batch_size.value(); rows < mesh.data_ranks()) {
    console::warn(fmt::format("train.batch_size is {}, so {} of the {} ranks get no row", rows,
                              plan.work.ranks - rows * mesh.tensor, plan.work.ranks));
  }
}

/// A run's config.yaml has the values that `auto` chose, which therefore draw no warning.
void warn_of_idle_scoring(Plan& plan, bool is_new) {
  const RunConfig& run = plan.config;
  constexpr const char* kReason = "the run has nothing to score; set data.valid or eval.tasks";
  plan.changed.warn_if(plan.validation.tokens() == 0 && plan.tasks.empty() &&
                           run.eval.scoring.seq_len != run.train.seq_len.value(),
                       {"eval.seq_len"}, kReason);
  if (plan.scored_tokens() > 0) return;
  RunConfig usual = run;
  usual.eval.every.reset();
  choose_validation(usual, /*valid_tokens=*/0);
  const double every = run.eval.every.value().value;
  plan.changed.warn_if(is_new && every > 0 && every != usual.eval.every.value().value,
                       {"eval.every"}, kReason);
  plan.changed.warn_if(true, {"recurrence.eval"}, kReason);
}

}  // namespace

void warn_of_idle_run_keys(Plan& plan, bool is_new) {
  const RunConfig& run = plan.config;
  config::ChangedKeys& changed = plan.changed;
  warn_of_idle_ranks(plan);
  if (plan.dataset) {
    data::warn_of_idle_keys(run.data, plan.dataset->uses(), plan.tasks.asks_in_chats());
    warn_of_idle_scoring(plan, is_new);
  }
  const auto normalizes = [](const optim::Subject& one) { return one.hyper.normalize_grad; };
  changed.warn_if(run.train.clip > 0 && std::ranges::all_of(plan.work.subjects, normalizes),
                  {"train.clip"}, "optim.normalize_grad undoes it");
  const auto& limit = run.checkpoint.time_limit;
  changed.warn_if(limit.has_value() && !*limit, {"checkpoint.time_margin"},
                  "there is no time limit");
  changed.warn_if(!run.checkpoint.upload, {"checkpoint.upload_timeout"},
                  "checkpoint.upload is not set");
  const report::LoggerConfig& loggers = run.log.loggers;
  changed.warn_if(!loggers.report && !loggers.csv && !loggers.tensorboard && !loggers.wandb,
                  {"log.timeout"}, "every logger is off");
  changed.warn_if(plan.mesh().tensor > 1 && !model::takes_chunks(plan.work.shape),
                  {"parallel.tensor_chunks"}, "lora.dropout needs the tokens in one chunk");
  changed.warn_if(run.profile.every == 0, {"profile.start", "profile.count"}, "profile.every is 0");
  const auto too_late = fmt::format("the run ends sooner, at step {}", plan.steps());
  changed.warn_if(run.profile.start.value_or(run.profile.every) > plan.steps(),
                  {run.profile.start ? "profile.start" : "profile.every"}, too_late);
  changed.warn_if(run.log.tensor_stats > plan.steps(), {"log.tensor_stats"}, too_late);
}

}  // namespace ingot::train
