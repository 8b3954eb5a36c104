#include "train/checkpoint_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <system_error>

#include "base/checksum.h"
#include "base/process.h"
#include "base/version.h"
#include "parallel/world.h"
#include "train/checkpoint_format.h"
#include "train/export.h"

namespace ingot::train {

namespace format = checkpoint_format;

namespace {

Json manifest_of(const Plan& plan, const Trainer& trainer, const Json& log_state) {
  const optim::History& history = trainer.optimizer.history();
  std::map<std::string, Json> averages;
  for (const auto& [name, average] : history.averages) {
    averages[name] = {{"beta", average.beta},
                      {"top_rate", average.top_rate},
                      {"total_weight", average.total_weight}};
  }
  Json scales = Json::object();
  for (const auto& parameter : trainer.model.store().parameters()) {
    // Indexing would search all the names so far, and a sparse model has tens of thousands.
    scales.get_ref<Json::object_t&>().emplace_back(parameter.spec.name,
                                                   parameter.spec.export_scale);
  }
  const parallel::Mesh mesh = plan.mesh();
  return {
      {"format_version", format::kVersion},
      {"ingot_version", version::kNumber},
      {"ingot_commit", version::kCommit},
      {"ingot_sources", version::kSources},
      {"step", trainer.position.step},
      {"rows", trainer.position.rows},
      {"tokens", trainer.position.tokens},
      {"flops", trainer.position.flops},
      {"seconds", trainer.position.seconds},
      {"expert_choices", trainer.position.expert_choices},
      {"data_position", trainer.position.data},
      {"data_fingerprint", plan.dataset->fingerprint()},
      {"mesh",
       {{"replicate", mesh.replicate},
        {"shard", mesh.shard},
        {"tensor", mesh.tensor},
        {"expert", mesh.expert}}},
      {"missed_steps", history.missed_steps},
      {"optimizers", history.algorithms},
      {"averages", averages},
      {"export_scales", scales},
      {"log", log_state},
      {"config", config::to_json(plan.resolved())},
      {"chosen", plan.chosen},
      {"findings", plan.findings},
  };
}

}  // namespace

CheckpointWriter::CheckpointWriter(const Plan& plan, const Trainer& trainer, const Json& log_state)
    : model_(model_to_save(plan, trainer.position.step)),
      manifest_(manifest_of(plan, trainer, log_state)),
      weights_(params::stored_form(trainer.model.store().weights_to_save())),
      optimizer_(params::stored_form(trainer.optimizer.state_to_save())) {}

Json CheckpointWriter::write_own_files(const fs::path& staging) {
  const int rank = parallel::world().rank();
  Json files = Json::object();
  fs::create_directories(staging);
  for (const auto& [kind, snapshot] :
       {std::pair{format::kWeights, &weights_}, {format::kOptimizer, &optimizer_}}) {
    const auto name = format::file_name(kind, rank);
    if (rank == 0 || !snapshot->empty()) files[name] = snapshot->write(staging / name);
  }
  return files;
}

void CheckpointWriter::lead(const fs::path& folder) {
  StagedFolder staged(folder, /*shared=*/true);
  Json& files = manifest_["files"] = write_own_files(staged.path());
  const auto model_files = staged.path() / format::kModelFiles;
  fs::create_directory(model_files);
  model::write_model_files(model_files, model_);
  const fs::directory_iterator entries(model_files);
  for (const fs::path& file : std::set<fs::path>(begin(entries), end(entries))) {
    files[file.lexically_relative(staged.path()).string()] = file_checksum(file);
  }
  const auto reports = parallel::world().tell_leader("{}");
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    const Json report = Json::parse(reports[rank]);
    if (report.is_string()) {
      throw SaveFailed(
          fmt::format("{}: {}", parallel::world().name_of(rank), report.get<std::string>()));
    }
    for (const auto& [name, sum] : report.items()) {
      // Opening it, unlike asking for it, gets past what an NFS client remembers of the folder.
      if (!std::ifstream(staged.path() / name)) {
        throw SaveFailed(
            fmt::format("the files of {} are not seen here", parallel::world().name_of(rank)));
      }
      files[name] = sum;
    }
  }
  const auto own = checksum(json_line(manifest_));
  manifest_["checksum"] = own;
  write_file_atomically(staged.path() / format::kManifest, json_page(manifest_));
  staged.commit();
}

void CheckpointWriter::follow(const fs::path& folder) {
  Json report;
  try {
    report = write_own_files(StagedFolder::staging_of(folder));
  } catch (const std::exception& error) {
    abandon();
    report = error.what();
  }
  parallel::world().tell_leader(json_line(report));
}

void CheckpointWriter::abandon() {
  weights_.abandon();
  optimizer_.abandon();
}

void CheckpointWriter::write(const fs::path& folder) {
  try {
    if (parallel::world().leads()) {
      lead(folder);
    } else {
      follow(folder);
    }
  } catch (const std::system_error& error) {
    abandon();
    throw SaveFailed(error.what());
  } catch (...) {
    abandon();
    throw;
  }
}

void CheckpointWriter::detach() {
  // Half of what this process has never used of its share: the system and others need room too.
  const int64_t share = usable_memory_bytes() / parallel::world().seat().on_host;
  int64_t spare = std::max<int64_t>(share - peak_resident_bytes(), 0) / 2;
  // What is written last comes first, so any waiting also serves the other.
  spare -= optimizer_.detach(spare);
  weights_.detach(spare);
}

}  // namespace ingot::train
