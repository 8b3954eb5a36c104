#include "train/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/console.h"
#include "base/error.h"
#include "base/units.h"
#include "data/catalog.h"
#include "model/layout.h"
#include "parallel/world.h"
#include "train/defaults.h"
#include "train/idle_run_keys.h"
#include "train/model_plan.h"
#include "train/validator.h"

namespace ingot::train {
namespace {

void choose_tokenizer(const data::Catalog& catalog, Plan& plan) {
  RunConfig& run = plan.config;
  const bool named = run.text.tokenizer.has_value();
  try {
    plan.tokenizer = run.text.load(plan.source ? &*plan.source : nullptr);
  } catch (const InputError& error) {
    if (named || catalog.holds_text()) throw;
    console::warn(fmt::format("{}: {}; the run needs no tokenizer, and saves its model without one",
                              error.problem().place, error.problem().cause));
    run.text.tokenizer.reset();
  }
  if (run.model.from && named) model::check_same_tokens(*plan.tokenizer, plan.source.value());
  if (const auto folder = catalog.prepared_tokenizer(); folder && !plan.tokenizer) {
    run.text.tokenizer = model::TokenizerName{*folder};
    plan.tokenizer = run.text.load(nullptr);
  }
  const bool lacks_vocabulary = !run.data.has_train() && !run.model.shape.vocab_size;
  if (plan.tokenizer || !(catalog.holds_text() || lacks_vocabulary)) return;
  run.text.tokenizer = model::TokenizerName{std::string(text::kBytesTokenizer)};
  plan.tokenizer = run.text.load(nullptr);
  if (run.model.from && run.model.shape.vocab_size != plan.tokenizer->size()) {
    model::refuse_missing_tokenizer(plan.source.value());
  }
}

bool has_source_tokens(const Plan& plan, bool tokenizer_named) {
  if (!plan.source || !plan.tokenizer) return plan.source.has_value();
  // Otherwise the tokenizer is the source's own, if that has one, or has been checked against it.
  if (tokenizer_named && !plan.config.model.from)
    return model::has_same_tokens(*plan.tokenizer, *plan.source);
  return text::has_tokenizer(plan.source->path());
}

void open_data(const data::Catalog& catalog, Plan& plan) {
  auto& vocab_size = plan.config.model.shape.vocab_size;
  if (plan.tokenizer) {
    vocab_size = vocab_size.value_or(plan.tokenizer->size());
    model::check_fits(*plan.tokenizer, *vocab_size);
  }
  if (!plan.config.data.has_train()) return;
  plan.dataset = std::make_unique<data::Dataset>(catalog, plan.tokenizer, vocab_size);
  if (!vocab_size) vocab_size = plan.dataset->largest_id() + 1;
}

void open_inputs(const config::Value& given, bool tokenizer_named, Plan& plan) {
  RunConfig& run = plan.config;
  // A repeat of the run is to be planned from the same inputs.
  run.plan = {};
  int64_t& fewest_chats = run.data.valid.fewest_chats;
  fewest_chats = plan.findings.value("fewest_chats", fewest_chats);
  plan.findings["fewest_chats"] = fewest_chats;
  const data::Catalog catalog(run.data, plan.findings.value("revisions", Json::object()));
  run.data = catalog.config;
  plan.findings["revisions"] = catalog.pins;
  choose_tokenizer(catalog, plan);
  plan.has_source_tokens = has_source_tokens(plan, tokenizer_named);
  if (run.model.config && tokenizer_named) follow_tokenizer(given, plan);
  open_data(catalog, plan);
}

/// These would otherwise be chosen for the inputs.
void require_sizes(const RunConfig& run) {
  const model::ShapeConfig& shape = run.model.shape;
  for (const auto& [key, is_given] :
       {std::pair{"model.vocab_size", shape.vocab_size.has_value()},
        {"model.hidden_size", shape.hidden_size.has_value()},
        {"model.num_hidden_layers", shape.num_hidden_layers || run.model.is_recurrent()},
        {"train.seq_len", run.train.seq_len.has_value()},
        {"train.batch_size", run.train.batch_size.has_value()},
        {"train.steps", run.train.steps || run.train.tokens}}) {
    if (is_given) continue;
    throw InputError({.key = key,
                      .cause = "it would follow from the inputs, but plan.open_inputs is false",
                      .fix = "give it, or set plan.open_inputs=true"});
  }
}

/// Counting the rows of a stream reads all of it, so the count is kept with what it depends on.
int64_t exact_rows_per_epoch(Plan& plan) {
  const auto basis =
      checksum(fmt::format("{} {} {} {}", plan.dataset->fingerprint(), plan.config.seed,
                           plan.rows->seq_len(), to_yaml(*plan.resolved().find("data"))));
  Json& counted = plan.findings["rows_per_epoch"];
  if (!counted.contains(basis))
    counted = Json::object({{basis, plan.rows->count_rows_per_epoch()}});
  return counted[basis];
}

void check_keys_agree(const Plan& plan) {
  const RunConfig& run = plan.config;
  if (plan.dataset && plan.validation.tokens() == 0 &&
      (run.checkpoint.best || (run.eval.at_start.value() && plan.scored_tokens() == 0))) {
    throw InputError({.key = run.checkpoint.best ? "checkpoint.best" : "eval.at_start",
                      .cause = "the run has no validation data",
                      .fix = "set data.valid to a file or a fraction"});
  }
  if (!run.checkpoint.from && !run.checkpoint.reset.empty()) {
    throw InputError(
        {.key = "checkpoint.reset",
         .cause = "it says what a branch does not take, but checkpoint.from is not set",
         .fix = "name the checkpoint to start from, and a new out"});
  }
}

void settle_schedule(Plan& plan) {
  const int64_t length = std::max<int64_t>(plan.steps() - plan.schedule_start(), 1);
  plan.config.schedule.settle(length);
  const auto last = plan.config.schedule.last_on_plateau(length);
  if (!last) return;
  const auto earlier = plan.kept_steps();
  std::set<int64_t> steps(earlier.begin(), earlier.end());
  steps.insert(plan.schedule_start() + *last);
  plan.findings["kept_steps"] = steps;
}

/// Decides what is trained, when and by which optimizer.
void settle_training(Plan& plan) {
  RunConfig& run = plan.config;
  Workload& work = plan.work;
  run.train.only_steps = {static_cast<double>(run.train.only_steps.steps(plan.steps()))};
  const auto frozen = frozen_tensors(run, work.units);
  if (!run.train.thaws()) work.frozen = frozen;
  std::vector<params::ParameterSpec> trained;
  for (const auto& unit : work.units) {
    std::ranges::copy_if(unit, std::back_inserter(trained),
                         [&](const auto& spec) { return spec.is_trained(work.frozen); });
  }
  if (work.shape.lora && plan.source) {
    plan.findings[kAdapterBase] = plan.source.value().name();
    Json& names = plan.findings[kTrainedBesideAdapters] = Json::array();
    for (const auto& spec : trained) {
      if (!model::is_adapter(spec.name)) names.push_back(spec.name);
    }
  }
  if (plan.runtime.weight_type != run.weight_type()) {
    plan.runtime.weight_type = run.weight_type();
    run.optim.base.state_dtype = run.optim.base.state_dtype.value_or(optim::StateType::kBf16);
  }
  plan.chosen = optim::settle(run.optim, trained, default_rates(run, work.shape),
                              run.weight_type() == at::kBFloat16);
  plan.phases = phases_of(run, work, frozen);
  work.subjects = plan.phases.back().subjects;
  work.loops = model::looped_units(work.shape);
}

Json choices_between(const config::Value& before, RunConfig& after) {
  // Under `auto` these are only defaults, and no news.
  const std::set<std::string> fixed{"optim.eps", "optim.weight_decay", "optim.nesterov",
                                    "eval.at_start"};
  Json chosen = Json::object();
  for (const auto& key : config::Keys::of(after).list()) {
    const auto value = key.write();
    if (before.find(key.name)->is("auto") && !value.is("auto") && !fixed.contains(key.name))
      chosen[key.name] = config::to_json(value);
  }
  return chosen;
}

}  // namespace

Site Site::here() {
  return {.ranks = parallel::world().size(), .seat = parallel::world().seat(), .runs = true};
}

Site Site::supposed(const config::Settings& settings, std::optional<int64_t> ranks) {
  return {ranks.value_or(read_run_config(settings.root()).parallel.fewest_ranks())};
}

Plan make_plan(const config::Settings& settings, const Json& findings, const Site& site) {
  Plan plan{.config = read_run_config(settings.root()),
            .imagined = site.device_bytes.has_value(),
            .findings = findings};
  plan.config.parallel.mesh(site.ranks);
  plan.opens_inputs = plan.config.plan.open_inputs || !site.only_sizes;
  open_source(settings.root(), site, plan);
  RunConfig& run = plan.config;
  const auto before = plan.resolved();
  const bool length_given = run.train.tokens || run.train.epochs;
  plan.runtime =
      plan.imagined ? run.runtime.imagine(*site.device_bytes) : run.runtime.start(site.seat);
  if (plan.opens_inputs) {
    open_inputs(settings.root(), !before.find("tokenizer")->is("auto"), plan);
  } else {
    require_sizes(run);
  }

  DataSize data = plan.dataset ? DataSize(plan.dataset->train_tokens()) : std::nullopt;
  choose_shape(run, data, plan.dataset ? plan.dataset->usual_seq_len() : 0);
  Workload& work = plan.work = {
      .device = plan.runtime.device, .ranks = site.ranks, .available = plan.runtime.memory_bytes};
  settle_model(settings.root(), plan);
  model::check_layout(work.shape, plan.mesh());
  // Weights that are here are checked at once, and others are fetched last.
  const bool uses_weights = run.model.from && plan.source && site.uses_source_weights;
  const bool has_weights = uses_weights && plan.source.value().has_fetched_weights();
  if (has_weights) check_source_weights(plan);

  if (plan.dataset) {
    plan.rows = plan.dataset->train_rows(run.train.seq_len.value(), run.seed);
    if (plan.rows->pads()) data = plan.rows->rows_per_epoch() * plan.rows->seq_len();
  }
  open_validation(plan);
  const bool tunes_on_chats = run.model.from && plan.dataset && plan.dataset->chat_style();
  choose_length(run, data, plan.rows && run.train.epochs ? exact_rows_per_epoch(plan) : 0,
                params::parameter_count(work.units), tunes_on_chats);
  run.eval.at_start = run.eval.at_start.value_or(tunes_on_chats && plan.scored_tokens() > 0);
  choose_validation(run, validation_cost(plan));
  settle_schedule(plan);
  settle_curricula(plan);
  check_keys_agree(plan);
  settle_training(plan);
  warn_of_idle_run_keys(plan, /*is_new=*/findings.empty());
  plan.memory = fit_memory(run, work);
  const bool fp32 = plan.runtime.compute_type == at::kFloat;
  run.checkpoint.export_dtype =
      run.checkpoint.export_dtype.value_or(fp32 ? ExportType::kFp32 : ExportType::kBf16);
  run.out = run.folder().string();

  plan.chosen.update(choices_between(before, run));
  if (length_given) plan.chosen.erase("train.steps");
  if (uses_weights && !has_weights && site.fetches_weights) {
    if (site.runs) plan.require_memory();
    plan.source.value().fetch_weights();
    check_source_weights(plan);
  }
  return plan;
}

data::Dealing Plan::dealing() const {
  return {config.train.batch_size.value(), config.train.micro_batch.value(),
          parallel::world().rank() / mesh().tensor, mesh().data_ranks()};
}

const Phase& Plan::phase_at(int64_t step) const {
  return step <= config.train.only_steps.steps(steps()) ? phases.front() : phases.back();
}

model::TokenFlops Plan::token_flops(int64_t step) const {
  const model::MeanDepth depth = expected_depth(config, work, step);
  return phase_at(step).flops.total(depth.iterations, depth.graded);
}

double Plan::look_ahead_flops() const {
  if (!looks_ahead(config, work)) return 0;
  const model::PassFlops& flops = phases.back().flops;
  return flops.routing.full() +
         expected_depth(config, work, steps()).iterations * flops.constant.full();
}

void Plan::require_memory() const { train::require_memory(config, memory, work); }

config::Value Plan::resolved() const {
  RunConfig copy = config;
  return config::Keys::of(copy).write();
}

}  // namespace ingot::train
