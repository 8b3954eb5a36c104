#include "train/export.h"

#include "parallel/world.h"
#include "params/tensors.h"
#include "train/checkpoint_format.h"

namespace ingot::train {
namespace {

at::ScalarType scalar_type(ExportType type) {
  if (type == ExportType::kFp32) return at::kFloat;
  return type == ExportType::kBf16 ? at::kBFloat16 : at::kHalf;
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
  model::ModelToSave model = model_to_save(plan);
  // The plan has no data, and would pick a tokenizer for a run that had none.
  if (checkpoint.config.at("tokenizer") == "auto") model.tokenizer = nullptr;
  model::write_model_files(folder, model);
}

void export_weights(const Checkpoint& checkpoint, const fs::path& folder, at::ScalarType type) {
  const auto weights = checkpoint.open(checkpoint_format::kWeights);
  const auto state = checkpoint.open(checkpoint_format::kOptimizer);
  std::vector<params::ParameterSpec> specs;
  for (const auto& [name, scale] : checkpoint.export_scales.items()) {
    specs.push_back({.name = name, .shape = weights.shapes().at(name), .export_scale = scale});
  }
  model::WeightWriter writer(folder, specs, type);
  for (const auto& spec : specs) {
    const auto average = checkpoint.history.averages.find(spec.name);
    for (const params::Range piece : model::pieces_of(spec)) {
      const auto read = [&](const params::SlicedFiles& files, const std::string& name) {
        auto values = tensors::empty({piece.size}, at::kFloat, at::kCPU);
        files.read({name, spec.shape, piece.first, values});
        return values;
      };
      const auto live = read(weights, spec.name);
      writer.append(spec,
                    average == checkpoint.history.averages.end()
                        ? live
                        : average->second.of(
                              live, read(state, optim::state_name(spec.name, optim::kIterate))));
    }
  }
  writer.finish();
}

}  // namespace

model::ModelToSave model_to_save(const Plan& plan) {
  return {
      .config = plan.config.model,
      .type = scalar_type(plan.config.checkpoint.export_dtype.value()),
      .tokenizer = plan.tokenizer.get(),
      .source = plan.source ? &*plan.source : nullptr,
      .has_source_tokens = plan.has_source_tokens,
      .chat = plan.dataset ? plan.dataset->chat_style() : std::nullopt,
  };
}

void save_model(const fs::path& folder, const Plan& plan, const Trainer& trainer,
                const std::map<std::string, std::string>& extra) {
  parallel::World& world = parallel::world();
  const parallel::World::Patience patience(world);
  const params::Store& store = trainer.model.store();
  // After a failure the leader still takes all the pieces, so that the ranks stay in step.
  std::exception_ptr fault;
  const auto lead = [&](const std::function<void()>& work) {
    try {
      if (world.leads() && !fault) work();
    } catch (...) {
      fault = std::current_exception();
    }
  };
  std::optional<StagedFolder> staged;
  std::optional<model::WeightWriter> writer;
  lead([&] {
    const fs::path& place = staged.emplace(folder).path();
    const model::ModelToSave model = model_to_save(plan);
    model::write_model_files(place, model);
    for (const auto& [name, content] : extra) OutputFile(place / name).write(content);
    std::vector<params::ParameterSpec> specs;
    for (const auto& parameter : store.parameters()) specs.push_back(parameter.spec);
    writer.emplace(place, specs, model.type);
  });
  trainer.optimizer.with_final_weights([&] {
    for (const auto& parameter : store.parameters()) {
      for (const params::Range piece : model::pieces_of(parameter.spec)) {
        const auto values = store.collect(parameter, piece);
        lead([&] { writer->append(parameter.spec, values); });
      }
      // Or the other replicas would wait for the whole model in one collective.
      world.barrier();
    }
  });
  lead([&] {
    writer->finish();
    staged->commit();
  });
  world.together([&] {
    if (fault) std::rethrow_exception(fault);
  });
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
  export_weights(checkpoint, staged.path(), scalar_type(*type));
  staged.commit();
}

ModelPath::ModelPath(const fs::path& given) : path_(given) {
  if (!is_checkpoint(given)) return;
  const Checkpoint checkpoint = find_checkpoint(given);
  path_ = temporary_.emplace().path() / "model";
  export_checkpoint(checkpoint, path_, ExportType::kFp32);
}

}  // namespace ingot::train
