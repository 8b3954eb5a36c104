#include "sweep/ledger.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>

#include "base/console.h"
#include "base/stopwatch.h"
#include "config/types.h"
#include "data/paths.h"
#include "sweep/child.h"
#include "sweep/curves.h"

namespace ingot::sweep {
namespace {

constexpr int kLedgerFormat = 1;

[[noreturn]] void refuse_folder(std::string cause, std::string fix) {
  throw InputError({.place = "--out", .cause = std::move(cause), .fix = std::move(fix)});
}

[[noreturn]] void refuse_unwritable(const fs::path& folder, const std::system_error& error) {
  refuse_folder(fmt::format("cannot write to {}: {}", folder.string(), error.code().message()),
                "choose a folder that you may write to");
}

Json entry_of(const Run& run) {
  return {{"name", run.cell.name},
          {"status", config::spelling(run.record.status)},
          {"error", run.record.error},
          {"failures", run.record.failures},
          {"builds", run.record.builds},
          {"jobs", run.record.jobs},
          {"all_keys", run.facts.all_keys},
          {"training_tokens", run.facts.training_tokens},
          {"valid_tokens", run.facts.valid_tokens},
          {"definition", run.facts.definition}};
}

Record record_of(const Json& entry) {
  const auto words = spellings(Status{});
  const auto word = std::ranges::find(words, entry.at("status").get<std::string>());
  return {.status =
              word == words.end() ? Status::kUnfinished : static_cast<Status>(word - words.begin()),
          .error = entry.at("error").get<std::string>(),
          .failures = entry.at("failures").get<int64_t>(),
          .builds = entry.at("builds").get<std::set<std::string>>(),
          .jobs = entry.at("jobs").get<std::set<int64_t>>()};
}

/// A run whose result is gone counts as unfinished.
Record record_if_intact(const Json& entry, const Run& run) {
  Record record = record_of(entry);
  if (record.status != Status::kFailed && !fs::exists(run.folder)) return {};
  if (record.status == Status::kComplete &&
      Curves(run.folder, run.facts.steps).reached().step != run.facts.steps) {
    record.status = Status::kUnfinished;
  }
  return record;
}

std::vector<std::string> changes_in(const Json& entry, const Facts& facts) {
  std::vector<std::string> changes;
  for (const auto& [key, value] : facts.definition.items()) {
    // A key that the entry lacks is newer than it.
    const Json earlier = entry.at("definition").value(key, value);
    if (earlier == value) continue;
    changes.push_back(fmt::format("{} was {} and is now {}", key, earlier.dump(), value.dump()));
  }
  if (entry.at("training_tokens") != facts.training_tokens)
    changes.emplace_back("the training tokens differ");
  if (entry.at("valid_tokens") != facts.valid_tokens)
    changes.emplace_back("the validation tokens differ");
  return changes;
}

/// The runs of a sweep that has just been killed take a moment to follow it.
void require_idle(const fs::path& run) {
  constexpr double kPatienceSeconds = 5;
  const auto marker = run / data::kRunMarker;
  const Stopwatch waited;
  while (fs::exists(marker) && FileLock(marker).state() == FileLock::State::kTaken) {
    if (waited.seconds() > kPatienceSeconds) {
      refuse_folder(fmt::format("another ingot is training in {}", run.string()),
                    "wait for it, or stop it");
    }
    doze();
  }
}

}  // namespace

Ledger::Ledger(const fs::path& folder) : folder_(absolute_path(folder)) {
  try {
    // A copy of a sweep may have lost its hidden file.
    if (fs::exists(folder_ / data::kSweepMarker) ||
        (fs::is_regular_file(file()) && read_json_object(file()).contains("ingot_sweep"))) {
      open();
    } else if (fs::exists(folder_) && !(fs::is_directory(folder_) && fs::is_empty(folder_))) {
      refuse_folder(fmt::format("{} exists and is not an ingot sweep", folder_.string()),
                    "choose a new or an empty folder");
    }
  } catch (const std::system_error& error) {
    refuse_unwritable(folder_, error);
  }
}

void Ledger::open() {
  fs::create_directories(folder_);
  const auto state = lock_.emplace(folder_ / data::kSweepMarker).state();
  if (state == FileLock::State::kTaken) {
    refuse_folder(fmt::format("another sweep is running in {}", folder_.string()),
                  "wait for it, stop it, or choose another folder");
  }
  if (state == FileLock::State::kUnsupported) {
    console::warn(fmt::format("{} cannot be locked; start only one sweep in it", folder_.string()));
  }
  if (!fs::exists(file())) return;
  const auto refuse = [&](std::string cause) {
    throw InputError({.place = file().string(),
                      .cause = std::move(cause),
                      .fix = "use the ingot that wrote it, or choose another --out"});
  };
  try {
    const Json stored = read_json_object(file());
    if (stored.at("ingot_sweep") != kLedgerFormat) refuse("it has a later format");
    entries_ = stored.at("runs");
    for (const auto& [name, entry] : entries_.items()) {
      record_of(entry);
      for (const char* field : {"name", "all_keys", "training_tokens", "valid_tokens"})
        entry.at(field).get<std::string>();
      // Runs are deleted by these names.
      if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos ||
          !entry.at("definition").is_object()) {
        refuse(fmt::format("its entry {:?} is damaged", name));
      }
    }
  } catch (const Json::exception& error) {
    refuse(fmt::format("it is damaged: {}", error.what()));
  }
}

/// By name first, since runs that differ in a key such as train.kernels have one definition.
void Ledger::find_earlier(std::vector<Run>& runs) const {
  enum Pass { kSameRun, kRenamed, kChanged };
  std::set<std::string> taken;
  for (const Pass pass : {kSameRun, kRenamed, kChanged}) {
    for (Run& run : runs) {
      for (const auto& [name, entry] : entries_.items()) {
        if (!run.folder.empty()) break;
        const bool is_near = pass == kRenamed ? entry["all_keys"] == run.facts.all_keys
                                              : entry["name"] == run.cell.name;
        if (is_near && (pass == kChanged || changes_in(entry, run.facts).empty()) &&
            taken.insert(name).second) {
          run.folder = folder_ / name;
        }
      }
    }
  }
}

/// Some file systems do not tell capitals apart.
std::string Ledger::free_name(const std::string& wanted) const {
  const auto is_taken = [&](const std::string& name) {
    const auto lower = data::lower_case(name);
    for (const auto& entry : entries_.items()) {
      if (data::lower_case(entry.key()) == lower) return true;
    }
    return fs::exists(folder_ / name);
  };
  std::string name = wanted;
  for (int copy = 2; is_taken(name); ++copy) name = fmt::format("{}-{}", wanted, copy);
  return name;
}

void Ledger::enter(std::vector<Run>& runs, Renewal renewal) {
  try {
    if (!lock_) open();
  } catch (const std::system_error& error) {
    refuse_unwritable(folder_, error);
  }
  find_earlier(runs);
  std::vector<const Run*> renewed;
  int64_t outdated = 0;
  for (Run& run : runs) {
    if (run.folder.empty()) continue;
    require_idle(run.folder);
    const Json& entry = entries_[run.folder.filename().string()];
    const auto changes = changes_in(entry, run.facts);
    if (!changes.empty() && renewal == Renewal::kNone && fs::exists(run.folder)) {
      refuse_folder(
          fmt::format("this is not the sweep that made {}: {}", run.folder.string(),
                      fmt::join(changes, "; ")),
          "undo the change, choose another folder, or delete the runs that differ and make them "
          "again with --replace-changed");
    }
    if (!changes.empty() || renewal == Renewal::kAll) {
      renewed.push_back(&run);
    } else {
      run.record = record_if_intact(entry, run);
    }
    if (run.record.status == Status::kComplete && entry["all_keys"] != run.facts.all_keys) {
      run.facts.all_keys = entry["all_keys"].get<std::string>();
      ++outdated;
    }
  }
  if (outdated > 0) {
    console::warn(fmt::format(
        "{} of the finished runs had other values of keys that leave the loss as it is, such as "
        "eval.every or threads; they are kept, and --restart makes all runs again",
        outdated));
  }
  // Before their entries change, so that a crash leaves no old result under a new definition.
  for (const Run* run : renewed) {
    remove_folder_atomically(run->folder);
    fs::remove(run->log());
  }
  for (Run& run : runs) {
    if (run.folder.empty()) run.folder = folder_ / free_name(run.cell.name);
    entries_[run.folder.filename().string()] = entry_of(run);
  }
  write();
}

void Ledger::save(const Run& run) {
  entries_[run.folder.filename().string()] = entry_of(run);
  write();
}

void Ledger::write() const {
  write_file_atomically(file(), json_line({{"ingot_sweep", kLedgerFormat}, {"runs", entries_}}));
}

}  // namespace ingot::sweep
