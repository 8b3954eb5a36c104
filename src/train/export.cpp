#include "train/export.h"

#include "base/error.h"
#include "model/adapter_files.h"
#include "parallel/world.h"
#include "params/tensors.h"
#include "train/checkpoint_format.h"
#include "train/checkpoint_hub.h"
#include "train/model_plan.h"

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
    settings.fill_in(key, config::from_json(checkpoint.config.at(key), checkpoint.folder.string()));
  }
  settings.add_override("device=cpu");
  Site site = Site::here();
  site.uses_source_weights = false;
  const Plan plan = make_plan(settings, Json::object(), site);
  model::ModelToSave model = model_to_save(plan, 0);
  // The plan has no data, and would pick a tokenizer for a run that had none.
  if (checkpoint.config.at("tokenizer") == "auto") model.tokenizer = nullptr;
  model::write_model_files(folder, model);
}

/// Empty unless the run has LoRA.
std::optional<model::AdapterToSave> adapter_of(const Json& config, const Json& findings) {
  model::LoraConfig keys;
  config::Keys::of(keys).read(config::from_json(config.value("lora", Json::object()), ""));
  if (keys.rank == 0) return std::nullopt;
  return model::AdapterToSave{findings.at(kAdapterBase), keys.shape().value(),
                              findings.at(kTrainedBesideAdapters),
                              findings.value(kBaseStacksExperts, false)};
}

/// Under schedule-free, their averages.
model::StoredWeights weights_of(const Checkpoint& checkpoint) {
  const auto live =
      std::make_shared<params::SlicedFiles>(checkpoint.open(checkpoint_format::kWeights));
  const auto state =
      std::make_shared<params::SlicedFiles>(checkpoint.open(checkpoint_format::kOptimizer));
  model::StoredWeights weights;
  for (const auto& [name, scale] : checkpoint.export_scales.items()) {
    weights.tensors.push_back(
        {.name = name, .shape = live->shapes().at(name), .export_scale = scale});
  }
  weights.read = [live, state, &averages = checkpoint.history.averages](
                     const params::ParameterSpec& spec, params::Range piece) {
    const auto read = [&](const params::SlicedFiles& files, const std::string& name) {
      auto values = tensors::empty({piece.size}, at::kFloat, at::kCPU);
      files.read({name, spec.shape, piece.first, values});
      return values;
    };
    const auto values = read(*live, spec.name);
    const auto average = averages.find(spec.name);
    return average == averages.end()
               ? values
               : average->second.of(values,
                                    read(*state, optim::state_name(spec.name, optim::kIterate)));
  };
  if (const auto adapter = adapter_of(checkpoint.config, checkpoint.findings))
    weights.lora_scale = adapter->lora.scale;
  return weights;
}

model::StoredWeights weights_of(const model::Decoder& decoder) {
  const params::Store& store = decoder.store();
  model::StoredWeights weights{
      .read = [&store](const params::ParameterSpec& spec, params::Range piece) {
        return store.collect(store.parameter(spec.name), piece);
      }};
  for (const auto& parameter : store.parameters()) weights.tensors.push_back(parameter.spec);
  if (const auto& lora = decoder.shape().lora) weights.lora_scale = lora->scale;
  return weights;
}

/// Visits the pieces of the tensors that a saved model has, and calls `after_tensor` after each.
void for_each_saved_piece(
    const model::StoredWeights& weights,
    const std::function<void(const params::ParameterSpec&, const at::Tensor&)>& visit,
    const std::function<void()>& after_tensor = {}) {
  for (const auto& spec : weights.tensors) {
    if (model::is_adapter(spec.name)) continue;
    weights.merged_pieces(spec, [&](const at::Tensor& values) { visit(spec, values); });
    if (after_tensor) after_tensor();
  }
}

void save_adapter(const fs::path& folder, const model::AdapterToSave& adapter,
                  const params::NamedTensors& tensors) {
  StagedFolder staged(folder);
  model::write_adapter(staged.path(), adapter, tensors);
  staged.commit();
}

}  // namespace

model::ModelToSave model_to_save(const Plan& plan, int64_t step) {
  return {
      .config = model_at(plan, step),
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
  const model::StoredWeights weights = weights_of(trainer.model);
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
    const model::ModelToSave model = model_to_save(plan, trainer.position.step);
    model::write_model_files(place, model);
    for (const auto& [name, content] : extra) OutputFile(place / name).write(content);
    writer.emplace(place, weights.tensors, model.type,
                   plan.config.checkpoint.export_shard_size.bytes);
  });
  trainer.optimizer.with_final_weights([&] {
    const auto append = [&](const params::ParameterSpec& spec, const at::Tensor& values) {
      lead([&] { writer->append(spec, values); });
    };
    // Without the barrier, the other replicas would wait for the whole model in one collective.
    for_each_saved_piece(weights, append, [&] { world.barrier(); });
  });
  lead([&] {
    writer->finish();
    staged->commit();
  });
  world.together([&] {
    if (fault) std::rethrow_exception(fault);
  });
}

void save_final_model(const RunFolder& folder, const Plan& plan, const Trainer& trainer) {
  if (const auto adapter = adapter_of(config::to_json(plan.resolved()), plan.findings)) {
    parallel::World& world = parallel::world();
    const parallel::World::Patience patience(world);
    params::NamedTensors tensors;
    trainer.optimizer.with_final_weights(
        [&] { tensors = model::collect_adapter(*adapter, weights_of(trainer.model)); });
    world.together([&] {
      if (world.leads()) save_adapter(folder.adapter(), *adapter, tensors);
    });
  }
  save_model(folder.model(), plan, trainer);
}

bool is_exported(const Plan& plan, const RunFolder& folder) {
  return fs::exists(folder.model()) &&
         model::ModelFolder(folder.model())
             .has_type(scalar_type(plan.config.checkpoint.export_dtype.value()));
}

void export_checkpoint(const Checkpoint& checkpoint, const fs::path& folder,
                       const ExportConfig& keys) {
  CheckpointConfig run;
  for (const auto& key : config::Keys::of(run).list()) {
    const Json stored = checkpoint.config.at("checkpoint").value(key.name, Json());
    if (key.name.starts_with("export_") && !stored.is_null())
      key.read(config::from_json(stored, ""), key.name);
  }
  StagedFolder staged(folder);
  if (const auto files = checkpoint.folder / checkpoint_format::kModelFiles; fs::exists(files)) {
    fs::copy(files, staged.path(), fs::copy_options::recursive);
  } else {
    rebuild_model_files(checkpoint, staged.path());
  }
  const model::StoredWeights weights = weights_of(checkpoint);
  model::WeightWriter writer(staged.path(), weights.tensors,
                             scalar_type(keys.type.value_or(run.export_dtype.value())),
                             keys.shard_size.value_or(run.export_shard_size).bytes);
  for_each_saved_piece(weights, std::bind_front(&model::WeightWriter::append, &writer));
  writer.finish();
  staged.commit();
}

void export_adapter(const Checkpoint& checkpoint, const fs::path& folder) {
  const auto adapter = adapter_of(checkpoint.config, checkpoint.findings);
  if (!adapter) {
    throw InputError({.place = checkpoint.folder.string(),
                      .cause = "the run has no adapter, since its lora.rank is 0",
                      .fix = "leave --adapter out"});
  }
  save_adapter(folder, *adapter, model::collect_adapter(*adapter, weights_of(checkpoint)));
}

ModelPath::ModelPath(const fs::path& given) : path_(given) {
  if (!is_checkpoint(given) && !is_hub_checkpoint(given)) return;
  const Checkpoint checkpoint = find_checkpoint(given);
  path_ = temporary_.emplace().path() / "model";
  export_checkpoint(checkpoint, path_, {.type = ExportType::kFp32});
}

}  // namespace ingot::train
