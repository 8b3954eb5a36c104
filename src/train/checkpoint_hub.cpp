#include "train/checkpoint_hub.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "base/console.h"
#include "base/stop_signals.h"
#include "hub/publisher.h"
#include "hub/retry.h"
#include "hub/snapshot.h"
#include "parallel/world.h"
#include "train/checkpoint_format.h"

namespace ingot::train {
namespace {

/// How much of the checkpoints that the run has pruned may stay on the disk to await their push.
constexpr int64_t kBacklogBytes = 1'000'000'000;
constexpr std::chrono::milliseconds kLookEvery{20};

/// Runs a part of the uploads. False if it has failed.
bool try_upload(const std::string& what, const std::function<void()>& work) {
  std::string cause;
  try {
    work();
    return true;
  } catch (const hub::Stopped&) {
    cause = "the run ended first";
  } catch (const hub::Refusal& refusal) {
    cause = refusal.problem().cause;
    if (refusal.status == 401 || refusal.status == 403) {
      cause += "\n  fix: set HF_TOKEN to a token that may write to the repository";
    }
  } catch (const hub::Unreachable& error) {
    cause = error.problem().cause;
  } catch (const std::exception& error) {
    cause = error.what();
  }
  console::warn(
      fmt::format("checkpoint.upload: {}, which does not affect training: {}", what, cause));
  return false;
}

void push_checkpoint(const hub::Publisher& publisher, const fs::path& files,
                     const std::string& tag) {
  // The repository may have been deleted or made public since the last push.
  publisher.prepare();
  // The manifest has the checksums of all the other files.
  const auto manifest = read_file(files / checkpoint_format::kManifest);
  if (publisher.read(tag, checkpoint_format::kManifest) != manifest) publisher.push(files, tag);
}

}  // namespace

fs::path fetch_checkpoint(const fs::path& source) {
  const bool has_revision = source.native().find('@') != std::string::npos;
  const auto name = has_revision ? hub::model_on_hub(source) : std::nullopt;
  if (!name) return source;
  const hub::Snapshot snapshot(source, *name);
  const std::string manifest = checkpoint_format::kManifest;
  if (!snapshot.lists(manifest)) {
    snapshot.refuse_lack(manifest, "there is no checkpoint here",
                         "name a repository that checkpoint.upload wrote; a model can start a new "
                         "run, as model.from, but cannot continue one");
  }
  snapshot.fetch({manifest});
  const Json files = read_json_object(snapshot.folder() / manifest).value("files", Json::object());
  std::vector<std::string> paths;
  for (const auto& [path, sum] : files.items()) {
    // No listed path leads out of the folder.
    if (!snapshot.lists(path)) {
      snapshot.refuse_lack(path, fmt::format("its manifest names {}, which it lacks", path),
                           "use another step");
    }
    paths.push_back(path);
  }
  snapshot.fetch(paths);
  return snapshot.folder();
}

bool is_hub_checkpoint(const std::string& source) {
  const auto name = hub::model_on_hub(source);
  // Any other is opened as a model here, since its first opening settles its commit.
  return name && hub::Snapshot(source, *name, /*needs_weights=*/true).is_checkpoint() &&
         source.find('@') != std::string::npos;
}

Uploader::Uploader(const CheckpointConfig& config)
    : repository_(config.upload), timeout_(config.upload_timeout.seconds) {
  if (!repository_ || !parallel::world().leads()) return;
  try_upload("nothing is pushed",
             [&] { thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); }); });
}

void Uploader::offer(const fs::path& checkpoint) {
  if (!thread_.joinable()) return;
  try_upload(checkpoint.filename().string() + " is not pushed", [&] {
    Waiting next{checkpoint, std::make_unique<StagedFolder>(fs::path(checkpoint) += ".upload")};
    for (const auto& entry : fs::recursive_directory_iterator(checkpoint)) {
      if (entry.is_regular_file()) next.bytes += static_cast<int64_t>(entry.file_size());
    }
    std::error_code error;
    fs::copy(checkpoint, next.links->path(),
             fs::copy_options::recursive | fs::copy_options::create_hard_links, error);
    if (error) next.links.reset();
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(next));
    offered_.notify_one();
    shed_backlog();
  });
}

void Uploader::shed_backlog() {
  int64_t pruned_bytes = 0;
  for (auto entry = waiting_.end(); entry != waiting_.begin();) {
    --entry;
    if (fs::exists(entry->checkpoint) || (pruned_bytes += entry->bytes) <= kBacklogBytes) continue;
    console::warn(
        fmt::format("checkpoint.upload: {} is not pushed, since saving outruns the network",
                    entry->checkpoint.filename().string()));
    entry = waiting_.erase(entry);
  }
}

void Uploader::work(const std::stop_token& stop) {
  const hub::Publisher publisher(repository_.value(), timeout_, stop, [this] { mark_advance(); });
  // A missing token is thus heard of at once.
  try_upload(*repository_ + " cannot be written", [&] { publisher.prepare(); });
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    pushing_ = true;
    lock.unlock();
    const auto tag = next.checkpoint.filename().string();
    const bool pushed = try_upload(tag + " is not pushed", [&] {
      if (stop.stop_requested()) throw hub::Stopped();
      push_checkpoint(publisher, next.links ? next.links->path() : next.checkpoint, tag);
    });
    if (pushed) console::note(fmt::format("{}@{} is on the hub.", *repository_, tag));
    next.links.reset();
    lock.lock();
    pushing_ = false;
  }
}

bool Uploader::is_busy() {
  const std::scoped_lock lock(mutex_);
  return pushing_ || !waiting_.empty();
}

void Uploader::finish(bool complete) {
  if (!repository_) return;
  const bool has_time = complete && !StopSignals::requested();
  const StopSignals signals;  // anew, so that only a further one counts
  const Stopwatch waited;
  mark_advance();
  bool said = false;
  while (true) {
    const double idle = has_time ? age_.seconds() - advanced_at_ : waited.seconds();
    const bool waits = is_busy() && idle < timeout_ && !StopSignals::requested();
    // The other ranks keep asking, so that a long push does not count as a rank that hangs.
    if (parallel::world().leaders(waits ? 1 : 0) == 0) break;
    if (waited.seconds() > 1 && !std::exchange(said, true)) {
      console::note("All is saved here. Waiting for checkpoint.upload; Ctrl-C skips it.");
    }
    std::this_thread::sleep_for(kLookEvery);
  }
  thread_ = {};
}

void upload_final(const CheckpointConfig& config, const fs::path& checkpoint) {
  Uploader uploader(config);
  uploader.offer(checkpoint);
  uploader.finish(/*complete=*/true);
}

}  // namespace ingot::train
