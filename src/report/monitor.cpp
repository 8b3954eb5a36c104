#include "report/monitor.h"

#include <fmt/format.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/console.h"
#include "report/logger.h"

namespace ingot::report {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kUpdateEvery(1);
constexpr std::chrono::minutes kRetryAfter(5);
/// Lets a logger that keeps the timeout itself clean up and say what is lost.
constexpr std::chrono::seconds kLeeway(1);

}  // namespace

/// One logger, and what its thread shares with the others. The thread is detached and keeps this
/// alive, since a write to a dead file server cannot be interrupted.
class Monitor::Worker {
 public:
  using Factory = std::function<std::unique_ptr<Logger>()>;

  Worker(std::string key, Factory make) : key_(std::move(key)), make_(std::move(make)) {}

  void run() {
    std::unique_lock lock(mutex_);
    for (bool last = false; !last;) {
      const Requests requests = std::exchange(requests_, {});
      last = requests.complete.has_value();
      lock.unlock();
      serve(requests);
      lock.lock();
      if (!last) changed_.wait_for(lock, kUpdateEvery, [&] { return requests_.any(); });
    }
    done_ = true;
    changed_.notify_all();
  }

  void offer_checkpoint(const fs::path& folder, int64_t step) {
    const std::scoped_lock lock(mutex_);
    requests_.checkpoints.emplace_back(folder, step);
    changed_.notify_all();
  }

  void ask_to_finish(bool complete) {
    const std::scoped_lock lock(mutex_);
    requests_.complete = complete;
    changed_.notify_all();
  }

  void wait_until(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_until(lock, deadline, [&] { return done_; })) return;
    console::warn(fmt::format("{}: not finished within log.timeout; metrics.jsonl is whole", key_));
  }

 private:
  struct Requests {
    std::vector<std::pair<fs::path, int64_t>> checkpoints;
    std::optional<bool> complete;  // set to finish

    bool any() const { return complete.has_value() || !checkpoints.empty(); }
  };

  void serve(const Requests& requests) {
    if (!requests.complete && Clock::now() < next_try_) return;
    try {
      if (!logger_) logger_ = make_();
      for (const auto& [folder, step] : requests.checkpoints) {
        logger_->checkpoint_saved(folder, step);
      }
      if (requests.complete) {
        std::exchange(logger_, nullptr)->finish(*requests.complete);
      } else {
        logger_->update();
      }
    } catch (const std::exception& error) {
      logger_.reset();
      next_try_ = Clock::now() + kRetryAfter;
      if (std::exchange(last_error_, error.what()) == error.what()) return;
      console::warn(
          fmt::format("{} failed, which does not affect training: {}", key_, last_error_));
    }
  }

  // Only the worker's thread changes these.
  std::string key_;
  Factory make_;
  std::unique_ptr<Logger> logger_;
  Clock::time_point next_try_;
  std::string last_error_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Requests requests_;
  bool done_ = false;
};

Monitor::Monitor(const LoggerConfig& config, fs::path run_folder, int64_t start_step,
                 const Json& machine_facts)
    : timeout_(config.timeout) {
  const RunFiles run{std::move(run_folder)};
  const auto start = [&](const char* key, Worker::Factory make) {
    const auto worker = std::make_shared<Worker>(key, std::move(make));
    try {
      std::thread([worker] { worker->run(); }).detach();
      workers_.push_back(worker);
    } catch (const std::system_error& error) {
      console::warn(fmt::format("{} has no thread, and stays off: {}", key, error.what()));
    }
  };
  if (config.report) start("log.report", [=] { return make_page_logger(run); });
  if (config.csv) start("log.csv", [=] { return make_csv_logger(run); });
  if (config.tensorboard) {
    start("log.tensorboard", [=] { return make_tensorboard_logger(run, machine_facts); });
  }
  if (config.wandb) {
    start("log.wandb", [=] {
      return make_wandb_logger(run, *config.wandb, machine_facts, start_step > 0, config.timeout);
    });
  }
}

Monitor::~Monitor() { finish(/*complete=*/false); }

void Monitor::checkpoint_saved(const fs::path& folder, int64_t step) {
  for (const auto& worker : workers_) worker->offer_checkpoint(folder, step);
}

void Monitor::finish(bool complete) {
  if (std::exchange(finished_, true)) return;
  const auto wait = std::chrono::duration<double>(timeout_) + kLeeway;
  const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
  for (const auto& worker : workers_) worker->ask_to_finish(complete);
  for (const auto& worker : workers_) worker->wait_until(deadline);
}

void remove_logs(const fs::path& run_folder) {
  const RunFiles run{run_folder};
  for (const auto& path : {run.page(), run.csv(), run.tensorboard(), run.wandb()}) {
    std::error_code error;
    fs::remove_all(path, error);
    if (error) console::warn(fmt::format("cannot remove {}: {}", path.string(), error.message()));
  }
}

}  // namespace ingot::report
