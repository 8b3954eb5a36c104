#include "cli/ranks.h"

#include <fmt/format.h>

#include "parallel/host/launch.h"
#include "parallel/host/supervisor.h"
#include "parallel/world.h"
#include "train/run_config.h"

namespace ingot::cli {
namespace {

std::vector<std::string> command_line;

/// A bad key is refused once the ranks have met, so that only one of them says so.
parallel::Timeouts timeouts_of(const config::Settings& settings) {
  try {
    return train::read_run_config(settings.root()).parallel.timeouts;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

void remember_arguments(int argc, char** argv) { command_line.assign(argv, argv + argc); }

const std::string& program_name() { return command_line.front(); }

void refuse_pipes() {
  for (const auto& word : command_line) {
    std::error_code ignored;
    if (!fs::is_fifo(word, ignored) && !word.starts_with("/dev/fd/") && word != "/dev/stdin")
      continue;
    throw InputError({.place = word,
                      .cause = "only one process can read this, and there are to be several",
                      .fix = "save it as a file"});
  }
}

void fail_with_other_ranks(const std::exception_ptr& fault) {
  if (parallel::launched_as().ranks == 1) return;
  parallel::world().join({});
  parallel::world().together([&] { std::rethrow_exception(fault); });
}

std::optional<int64_t> Ranks::count() const {
  std::optional<int64_t> ranks;
  read_flag("--ranks", given_, ranks,
            [](config::Key& key) { key.at_least(1).at_most(parallel::kMostRanks); });
  return ranks;
}

ExitStatus Ranks::run(const config::Settings& settings,
                      const std::function<ExitStatus()>& work) const {
  constexpr int64_t kMostLocalRanks = 512;
  const auto wanted = count();
  const int launched = wanted == 1 ? 1 : parallel::launched_as().ranks;
  if (wanted.value_or(launched) == 1) {
    if (!wanted) parallel::warn_of_other_launchers();
    return work();
  }
  if (launched == 1) {
    const train::RunConfig run = train::read_run_config(settings.root());
    run.parallel.mesh(*wanted);
    refuse_pipes();
    if (wanted > kMostLocalRanks) {
      throw InputError(
          {.place = "--ranks",
           .cause = fmt::format("{} are too many for one host", *wanted),
           .fix = "start them with mpirun, srun or torchrun, and leave the option out"});
    }
    return static_cast<ExitStatus>(
        parallel::supervise({command_line, static_cast<int>(*wanted),
                             static_cast<int>(run.runtime.threads.value_or(0))}));
  }
  parallel::World& world = parallel::world();
  world.join(timeouts_of(settings));
  world.together([&] {
    if (wanted.value_or(launched) == launched) return;
    throw InputError(
        {.place = "--ranks",
         .cause = fmt::format("it asks for {}, but the launcher has started {}", *wanted, launched),
         .fix = "leave the option out"});
  });
  world.leave(work());
}

}  // namespace ingot::cli
