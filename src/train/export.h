#pragma once

#include <map>

#include "model/save.h"
#include "train/checkpoint.h"
#include "train/run_folder.h"

// From a run to a model's folder. No more than a piece of one tensor is ever put together.
namespace ingot::train {

/// All of the plan's model after `step` but its weights. It refers to the plan.
model::ModelToSave model_to_save(const Plan& plan, int64_t step);

/// Writes the trainer's model and the `extra` files, by name, so that the folder appears whole or
/// not at all. All ranks call it, and all learn of a failure.
void save_model(const fs::path& folder, const Plan& plan, const Trainer& trainer,
                const std::map<std::string, std::string>& extra = {});

/// The same for OUT/model, and before it for a LoRA run's OUT/adapter.
void save_final_model(const RunFolder& folder, const Plan& plan, const Trainer& trainer);

/// Whether OUT/model is there, in the type that the plan asks for.
bool is_exported(const Plan& plan, const RunFolder& folder);

/// Empty is as the run has it.
struct ExportConfig {
  config::Auto<ExportType> type;
  config::Auto<ByteSize> shard_size;
};

/// Writes the model of a checkpoint. It needs neither the run's data nor its tokenizer.
void export_checkpoint(const Checkpoint& checkpoint, const fs::path& folder,
                       const ExportConfig& keys);
/// Writes only its LoRA adapter.
void export_adapter(const Checkpoint& checkpoint, const fs::path& folder);

/// The MODEL of a command. A checkpoint is exported to a temporary folder, which lasts as long.
class ModelPath {
 public:
  explicit ModelPath(const fs::path& given);

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  std::optional<TemporaryFolder> temporary_;
};

}  // namespace ingot::train
