#pragma once

#include "train/checkpoint.h"
#include "train/run_folder.h"

// From a run to a model's folder.
namespace ingot::train {

/// The trainer's model, in the type that the plan asks for. It refers to both.
model::ModelToSave model_to_save(const Plan& plan, const Trainer& trainer);

/// Whether OUT/model is there, in that type.
bool is_exported(const Plan& plan, const RunFolder& folder);

/// Writes the model of a checkpoint, a tensor at a time. It needs neither the run's data nor its
/// tokenizer. Without a `type`, it takes that of the run.
void export_checkpoint(const Checkpoint& checkpoint, const fs::path& folder,
                       std::optional<ExportType> type);

}  // namespace ingot::train
