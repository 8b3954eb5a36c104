#include "sweep/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>

#include "base/checksum.h"
#include "base/console.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/stop_signals.h"
#include "config/types.h"
#include "report/history.h"
#include "sweep/curves.h"
#include "sweep/slots.h"

namespace ingot::sweep {
namespace {

constexpr int64_t kMostAttempts = 2;
constexpr double kSecondsToEstimate = 3;  // the time that is left

struct Job {
  Job(Run& started, std::vector<std::string> words, const Variables& variables)
      : run(&started),
        child(std::move(words), variables, started.log(), started.log()),
        metrics(report::RunFiles{started.folder}.metrics()) {}

  Run* run;
  Child child;
  report::MetricsReader metrics;
  int64_t step = 0;
};

Demand demand_of(const std::vector<Run>& runs, int64_t jobs) {
  Demand demand{.jobs = std::min<int64_t>(jobs, std::ssize(runs))};
  for (const Run& run : runs) {
    demand.ranks = std::max(demand.ranks, run.facts.ranks);
    demand.threads = std::max(demand.threads, run.facts.threads);
    demand.gpus = std::max(demand.gpus, run.facts.gpus);
    demand.memory_bytes = std::max(demand.memory_bytes, run.facts.memory_bytes);
  }
  return demand;
}

/// Fills in the record of a run that was not stopped, and says in a few words how it ended.
std::string judge(Run& run, const Exit& ended) {
  Record& record = run.record;
  const auto lose = [&](Status status, const std::string& error) {
    record.status = status;
    record.error = error;
    record.failures += status == Status::kFailed ? 1 : 0;
    return fmt::format("{}; see {}", config::spelling(status), run.log().string());
  };
  if (ended.error.find("training diverged: ") != std::string::npos) {
    return lose(Status::kDiverged, ended.error.substr(0, ended.error.find(". ")));
  }
  if (ended.status != 0) return lose(Status::kFailed, ended.error);
  const Curves curves(run.folder, run.facts.steps);
  if (curves.reached().step != run.facts.steps) {
    return lose(
        Status::kFailed,
        "its metrics.jsonl does not end at the last step; delete its folder to make it again");
  }
  const auto metric = run.facts.valid_tokens.empty() ? kTrainingLoss : kValidLoss;
  const double loss = curves.final_value(metric);
  // Norms and clipping often keep a run finite long after it has stopped learning.
  const double untrained =
      std::fmax(std::log(static_cast<double>(run.facts.vocabulary)), curves.loss_at_step_one());
  if (!(loss <= 2 * untrained)) {
    return lose(Status::kDiverged,
                fmt::format("its final {} is {:.4g}, and an untrained model's is "
                            "about {:.3g}",
                            metric, loss, untrained));
  }
  record.status = Status::kComplete;
  return fmt::format("{} {:.4f}", metric, loss);
}

bool is_at_stop_step(const Run& run) {
  const auto written = report::read_config({run.folder});
  const config::Value* step = written.find("train.stop_at");
  return step != nullptr && config::as_number(*step) &&
         fs::exists(run.folder / "checkpoints" / ("step-" + step->text));
}

class Runner {
 public:
  Runner(std::vector<Run>& runs, const std::vector<std::string>& planned, Ledger& ledger,
         const RunnerOptions& options)
      : runs_(&runs), planned_(&planned), ledger_(&ledger), program_(options.program) {
    for (size_t index = 0; index < runs.size(); ++index) {
      const Record& record = runs[index].record;
      const bool tries_again =
          record.status == Status::kFailed && (options.retry || record.failures < kMostAttempts);
      if (record.status == Status::kUnfinished || tries_again) due_.push_back(index);
    }
    count_ = due_.size();
    if (count_ == 0) return;
    slots_ = share_machine(demand_of(runs, options.jobs), usable_cores());
    jobs_.resize(slots_.size());
    build_ = file_checksum(running_program(program_));
  }

  void run(const std::function<void()>& on_news) {
    if (count_ == 0) return;
    console::note(fmt::format("Training {} of the {} runs in {}, {} at a time.", count_,
                              runs_->size(), ledger_->folder().string(), slots_.size()));
    int64_t steps = 0;
    for (const size_t index : due_) steps += (*runs_)[index].facts.steps;
    Progress progress("step", steps);
    const Stopwatch clock;
    while (!due_.empty() || is_busy()) {
      if (StopSignals::requested()) due_.clear();
      const size_t ended = ended_;
      int64_t in_progress = 0;
      for (size_t slot = 0; slot < jobs_.size(); ++slot) {
        if (jobs_[slot]) attend(jobs_[slot]);
        if (!jobs_[slot] && !due_.empty()) start(slot);
        if (jobs_[slot]) in_progress += jobs_[slot]->step;
      }
      if (is_busy() && ended_ > ended) on_news();
      const int64_t done = steps_done_ + in_progress;
      if (done > 0 && is_busy() && clock.seconds() > kSecondsToEstimate) {
        // A run that has made its steps is still to save its model.
        progress.update(std::min(done, steps - 1), fmt::format("{}/{} runs", ended_, count_));
      }
      doze();
    }
    if (fault_) std::rethrow_exception(fault_);
  }

 private:
  bool is_busy() const {
    return std::ranges::any_of(jobs_, [](const auto& job) { return job != nullptr; });
  }

  void require_unchanged(size_t index) const {
    const Cell& cell = (*runs_)[index].cell;
    if (settings_text(cell) == (*planned_)[index]) return;
    throw InputError(
        {.place = "ingot sweep",
         .cause = fmt::format("a run file of {} has changed since the sweep began", cell.name),
         .fix = "undo the change and run the command again, or add --replace-changed"});
  }

  void start(size_t slot) {
    const size_t index = due_.front();
    due_.pop_front();
    try {
      require_unchanged(index);
    } catch (const InputError&) {
      console::warn("a run file has changed, so no more runs are started");
      fault_ = std::current_exception();
      due_.clear();
      return;
    }
    Run& run = (*runs_)[index];
    run.record.status = Status::kUnfinished;
    run.record.error.clear();
    run.record.builds.insert(build_);
    run.record.jobs.insert(std::ssize(slots_));
    ledger_->save(run);
    std::vector<std::string> words{running_program(program_), "train", "--ranks",
                                   std::to_string(run.facts.ranks)};
    words.insert(words.end(), run.cell.arguments.begin(), run.cell.arguments.end());
    words.push_back("out=" + run.folder.string());
    Variables variables = slots_[slot];
    // So that checkpoint.time_limit counts from the start of the sweep.
    variables[kHeadStartVariable] = fmt::to_string(seconds_since_launch());
    jobs_[slot] = std::make_unique<Job>(run, std::move(words), variables);
  }

  void attend(std::unique_ptr<Job>& job) {
    if (StopSignals::requested()) job->child.ask_to_stop();
    while (const report::MetricsLine* line = job->metrics.next()) job->step = line->step;
    const auto& ended = job->child.poll();
    if (!ended) return;
    Run& run = *job->run;
    std::string outcome = "stopped";
    if (!ended->is_stop()) {
      outcome = judge(run, *ended);
      ledger_->save(run);
    } else if (!is_at_stop_step(run)) {
      // The time is up, or someone wants the machine.
      due_.clear();
    }
    console::note(
        fmt::format("[{}/{}] {}: {}", ++ended_, count_, run.folder.filename().string(), outcome));
    steps_done_ += run.facts.steps;
    job.reset();
  }

  std::vector<Run>* runs_;
  const std::vector<std::string>* planned_;
  Ledger* ledger_;
  std::string program_;
  std::string build_;
  std::deque<size_t> due_;
  std::vector<Variables> slots_;
  std::vector<std::unique_ptr<Job>> jobs_;  // by slot
  size_t count_ = 0;
  size_t ended_ = 0;
  int64_t steps_done_ = 0;
  std::exception_ptr fault_;
};

}  // namespace

void train_all(std::vector<Run>& runs, const std::vector<std::string>& planned, Ledger& ledger,
               const RunnerOptions& options, const std::function<void()>& on_news) {
  Runner(runs, planned, ledger, options).run(on_news);
}

std::string settings_text(const Cell& cell) { return config::to_yaml(cell.settings().root()); }

}  // namespace ingot::sweep
