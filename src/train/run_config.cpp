#include "train/run_config.h"

#include <algorithm>

#include "base/error.h"

namespace ingot::train {

void TrainConfig::describe(config::Keys& key) {
  key("steps", steps,
      "Optimizer steps; auto suits the data. Of steps, tokens and epochs, the last one given wins.")
      .at_least(1);
  key("tokens", tokens, "The length of the run in tokens, rounded up to whole steps.").at_least(1);
  key("epochs", epochs, "The length of the run in passes over the data.").above(0);
  key("stop_at", stop_at,
      "Save and exit with status 75 after this step. The schedule is unchanged.")
      .at_least(1)
      .incidental();
  key("seq_len", seq_len, "Tokens in a row; auto suits the model and the data.")
      .at_least(1)
      .at_most(1 << 24);
  key("batch_size", batch_size, "Rows in a step, over all ranks; auto grows with the data.")
      .at_least(1)
      .at_most(1 << 24);
  key("micro_batch", micro_batch, "Rows in one forward pass. It changes only the rounding.")
      .at_least(1)
      .incidental();
  key("clip", clip, "The largest global gradient norm; 0 is off.").at_least(0);
  key("z_loss", z_loss, "Weight of the mean of logsumexp(logits)^2 in the gradient.").at_least(0);
  balance.describe(key);
  key("recompute", recompute,
      "What the backward pass computes again, to save memory: the MLP's projections under "
      "selective, each block under full, or each n-th block. It changes no bit. auto is the least "
      "that fits.")
      .incidental();
  key("loss_chunk", loss_chunk, "Tokens whose logits exist at once.").at_least(1).incidental();
  key("only", only,
      "Regular expressions for tensor names. If any is given, the other tensors are frozen.");
  key("only_steps", only_steps, "After this long, all tensors are trained; 0 is never.");
  key("window", window,
      "Lets attention's window grow during the run. Setting any of its keys turns it on.");
}

void LogConfig::describe(config::Keys& key) {
  key("every", every, "Steps between lines of metrics.jsonl.").at_least(1).incidental();
  key("mean", mean, "Log the means of loss and grad_norm since the last line, not the step's own.")
      .incidental();
  key("tensor_stats", tensor_stats,
      "Steps between statistics of each weight and gradient; 0 is off.")
      .at_least(0)
      .incidental();
  key("activations", activations,
      "Log the mean size of the projections' outputs, for muP's coordinate check. A logged step "
      "takes longer.")
      .incidental();
  key("peak_flops", peak_flops,
      "The FLOP/s of one rank that mfu is a share of; auto is a known GPU's bf16 peak, or measures "
      "a large product.")
      .above(0)
      .incidental();
  loggers.describe(key);
}

void ProfileConfig::describe(config::Keys& key) {
  key("every", every, "Steps between Chrome traces of one step; 0 is off.")
      .at_least(0)
      .incidental();
  key("start", start, "The first traced step; auto is profile.every.").at_least(1).incidental();
  key("count", count, "How many steps are traced.").at_least(1).incidental();
  key("memory", memory, "Write a memory snapshot with each trace, and when an allocation fails.")
      .incidental();
}

bool ProfileConfig::records(int64_t step) const {
  const int64_t since = step - start.value_or(every);
  return every > 0 && since >= 0 && since % every == 0 && since / every < count;
}

void RunConfig::describe(config::Keys& key) {
  key("out", out,
      "The run's folder, relative to the working directory; auto is runs/ and the data's name.")
      .incidental();
  key("seed", seed, "Decides the fresh weights and the order of the data.").at_least(0);
  runtime.describe_machine(key);
  text.describe(key);
  key.section("model", model);
  key.section("recurrence", recurrence);
  key.section("lora", lora);
  key.section("data", data);
  key.section("train", train);
  runtime.describe_arithmetic(key);
  key.section("optim", optim);
  key.section("schedule", schedule);
  key.section("parallel", parallel);
  key.section("checkpoint", checkpoint);
  key.section("eval", eval);
  key.section("log", log);
  key.section("profile", profile);
  key.section("plan", plan);
}

fs::path RunConfig::folder() const {
  if (out == "") {
    throw InputError({.key = "out", .cause = "it is empty", .fix = "name a folder for the run"});
  }
  if (out) return config::expand_home(*out);
  const std::string name = data.train ? data::short_name(*data.train) : "";
  return fs::path("runs") / (name.empty() ? "run" : name);
}

RunConfig read_run_config(const config::Value& given, RunConfig defaults) {
  RunConfig run = std::move(defaults);
  config::Value spelled = given;
  if (const auto* model = given.find("model")) spelled["model"] = model::respelled(*model);
  config::Keys::of(run).read(spelled);
  const auto when = [&](std::string_view name, bool is_set) {
    const config::Value* value = given.find(name);
    return is_set && value != nullptr ? value->origin.order : -1;
  };
  const int64_t steps = when("train.steps", run.train.steps.has_value());
  const int64_t tokens = when("train.tokens", run.train.tokens.has_value());
  const int64_t epochs = when("train.epochs", run.train.epochs.has_value());
  const int64_t last = std::max({steps, tokens, epochs});
  if (steps != last) run.train.steps.reset();
  if (tokens != last) run.train.tokens.reset();
  if (epochs != last) run.train.epochs.reset();
  if (run.optim.schedule_free && given.find("schedule.name") == nullptr)
    run.schedule.name = "constant";
  return run;
}

}  // namespace ingot::train
