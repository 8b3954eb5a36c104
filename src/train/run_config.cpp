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
  key("batch_size", batch_size, "Rows in a step; auto grows with the data.")
      .at_least(1)
      .at_most(1 << 24);
  key("micro_batch", micro_batch, "Rows in one forward pass. It changes only the rounding.")
      .at_least(1)
      .incidental();
  key("clip", clip, "The largest global gradient norm; 0 is off.").at_least(0);
  key("z_loss", z_loss, "Weight of the mean of logsumexp(logits)^2 in the gradient.").at_least(0);
  key("recompute", recompute,
      "full keeps only each block's input, and runs the block again in the backward pass. auto is "
      "none if that fits in memory.")
      .incidental();
  key("loss_chunk", loss_chunk, "Tokens whose logits exist at once.").at_least(1).incidental();
}

void CheckpointConfig::describe(config::Keys& key) {
  key("every", every,
      "Interval between checkpoints; 0 saves only on a stop and at the end. auto saves each "
      "minute, "
      "or more rarely so that saving takes under 2% of the time.")
      .incidental();
  key("keep", keep, "Newest checkpoints to keep.").at_least(1).incidental();
  key("export_dtype", export_dtype,
      "Type of the final model; auto is fp32 for fp32 runs, else bf16.")
      .incidental();
}

void ValidationConfig::describe(config::Keys& key) {
  key("every", every,
      "Interval between validations; the last step always has one, and with 0 only that. auto is a "
      "tenth of the run, or longer so that validating takes about 5% of the time at most.")
      .incidental();
  scoring.describe(key);
}

void LogConfig::describe(config::Keys& key) {
  key("every", every, "Steps between lines of metrics.jsonl.").at_least(1).incidental();
  key("peak_flops", peak_flops, "The FLOP/s that mfu is a share of; auto measures a large product.")
      .above(0)
      .incidental();
}

void RunConfig::describe(config::Keys& key) {
  key("out", out,
      "The run's folder, relative to the working directory; auto is runs/ and the data's name.")
      .incidental();
  key("seed", seed, "Decides the fresh weights and the order of the data.").at_least(0);
  runtime.describe_machine(key);
  text.describe(key);
  key.section("model", model);
  key.section("data", data);
  key.section("train", train);
  runtime.describe_arithmetic(key);
  key.section("optim", optim);
  key.section("schedule", schedule);
  key.section("checkpoint", checkpoint);
  key.section("eval", eval);
  key.section("log", log);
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
  config::Keys::of(run).read(given);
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
  return run;
}

}  // namespace ingot::train
