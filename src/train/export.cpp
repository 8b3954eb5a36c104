#include "train/export.h"

#include "train/checkpoint_format.h"

namespace ingot::train {
namespace {

at::ScalarType scalar_type(ExportType type) {
  if (type == ExportType::kFp32) return at::kFloat;
  return type == ExportType::kBf16 ? at::kBFloat16 : at::kHalf;
}

model::ModelToSave model_of(const Plan& plan, const params::Store* store) {
  return {
      .config = plan.config.model,
      .store = store,
      .type = scalar_type(plan.config.checkpoint.export_dtype.value()),
      .tokenizer = plan.tokenizer.get(),
      .source = plan.source ? &*plan.source : nullptr,
      .has_source_tokens = plan.has_source_tokens,
      .chat = plan.dataset ? plan.dataset->chat_style() : std::nullopt,
  };
}

/// For a checkpoint without model files. The run's tokenizer and source model must still be there.
void rebuild_model_files(const Checkpoint& checkpoint, const fs::path& folder) {
  config::Settings settings;
  for (const char* key : {"tokenizer", "model"}) {
    const Json& stored = checkpoint.config.at(key);
    if (stored != "auto")
      settings.fill_in(key, config::from_json(stored, checkpoint.folder.string()));
  }
  settings.add_override("device=cpu");
  const Plan plan = make_plan(settings);
  model::ModelToSave model = model_of(plan, nullptr);
  // The plan has no data, and would pick a tokenizer for a run that had none.
  if (checkpoint.config.at("tokenizer") == "auto") model.tokenizer = nullptr;
  model::write_model_files(folder, model);
}

}  // namespace

model::ModelToSave model_to_save(const Plan& plan, const Trainer& trainer) {
  return model_of(plan, &trainer.model.store());
}

bool is_exported(const Plan& plan, const RunFolder& folder) {
  return fs::exists(folder.model()) &&
         model::ModelFolder(folder.model())
             .has_type(scalar_type(plan.config.checkpoint.export_dtype.value()));
}

void export_checkpoint(const Checkpoint& checkpoint, const fs::path& folder,
                       std::optional<ExportType> type) {
  if (!type) {
    const Json& stored = checkpoint.config.at("checkpoint").at("export_dtype");
    type = config::Codec<ExportType>::read(config::from_json(stored, ""), "");
  }
  StagedFolder staged(folder);
  if (const auto files = checkpoint.folder / checkpoint_format::kModelFiles; fs::exists(files)) {
    fs::copy(files, staged.path(), fs::copy_options::recursive);
  } else {
    rebuild_model_files(checkpoint, staged.path());
  }
  model::add_weights(staged.path(), checkpoint.folder / checkpoint_format::kWeights,
                     scalar_type(*type));
  staged.commit();
}

}  // namespace ingot::train
