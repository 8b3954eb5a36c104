#include "train/checkpoint_config.h"

#include "base/units.h"
#include "hub/remote.h"

namespace ingot::config {

train::ByteSize Codec<train::ByteSize>::read(const Value& value, const std::string& /*key*/) {
  const auto bytes = parse_bytes(value.text);
  if (!bytes || *bytes < 1 || *bytes > 1e18) throw WrongType{&value};
  return {static_cast<int64_t>(*bytes)};
}

}  // namespace ingot::config

namespace ingot::train {
namespace {

void require_repository(config::Key& key) {
  key.type = "OWNER/NAME, or null";
  key.read = [read = key.read](const config::Value& value, const std::string& name) {
    const bool is_id =
        hub::names_hub_model(value.text) && value.text.find('@') == std::string::npos;
    if (!is_id && value.kind != config::Value::Kind::kNull) throw config::WrongType{&value};
    read(value, name);
  };
}

}  // namespace

void CheckpointConfig::describe(config::Keys& key) {
  key("every", every,
      "Interval between checkpoints; 0 saves only on a stop and at the end. auto saves each "
      "minute, or more rarely where saving is slow.")
      .incidental();
  key("keep", keep, "Newest checkpoints to keep, milestones aside.").at_least(1).incidental();
  key("milestone", milestone, "Multiples of this step are saved and never removed; 0 is off.")
      .at_least(0)
      .incidental();
  key("best", best, "Also keep the model with the lowest validation loss, in OUT/best.")
      .incidental();
  key("async", async, "Write checkpoints while training goes on.").incidental();
  key("resume", resume, "false refuses an out that holds a checkpoint.").incidental();
  key("from", from,
      "Start a new out from this checkpoint, from this run's newest, or from OWNER/NAME@step-N on "
      "the hub.")
      .incidental();
  key("reset", reset, "What not to take from it. Like checkpoint.from, it acts once.").incidental();
  key("time_limit", time_limit,
      "Save and exit with status 75 before this much time has passed since the launch. auto asks "
      "Slurm or Flux in a job of theirs.")
      .incidental();
  key("time_margin", time_margin, "How long before that limit; leave room for a step and a save.")
      .incidental();
  key("export_dtype", export_dtype,
      "Type of the final model; auto is fp32 for fp32 runs, else bf16.")
      .incidental();
  key("export_shard_size", export_shard_size, "A larger model is saved in shards of this size.")
      .incidental();
  require_repository(key("upload", upload,
                         "A private repository on the hub, to which checkpoints are pushed in the "
                         "background, each tagged step-N.")
                         .incidental());
  key("upload_timeout", upload_timeout,
      "How long a push may get nowhere, and the longest that a stopped run waits for its pushes.")
      .incidental();
}

}  // namespace ingot::train
