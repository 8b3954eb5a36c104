#include "parallel/host/launch.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "base/checksum.h"
#include "base/console.h"
#include "base/error.h"
#include "parallel/host/mpi.h"

namespace ingot::parallel {
namespace {

constexpr int kLastPort = 65535;
constexpr int kMostLaunched = 1 << 20;

std::string text_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? "" : text;
}

bool is_set(const char* variable) { return !text_in(variable).empty(); }

int64_t number_in(const char* variable, int64_t otherwise) {
  return is_set(variable) ? std::strtoll(text_in(variable).c_str(), nullptr, 10) : otherwise;
}

int checked_number_in(const char* variable, int least, int most) {
  const std::string text = text_in(variable);
  const char* end = text.data() + text.size();
  int number = -1;
  if (std::from_chars(text.data(), end, number).ptr == end && least <= number && number <= most) {
    return number;
  }
  throw InputError(
      {.place = variable,
       .cause = fmt::format("it is \"{}\", and must be from {} to {}", text, least, most),
       .fix = "correct it, or train alone with --ranks 1"});
}

Launch without_mpi(const char* rank, const char* ranks) {
  const int count = checked_number_in(ranks, 1, kMostLaunched);
  return {.rank = checked_number_in(rank, 0, count - 1),
          .ranks = count,
          .way = Launch::Way::kPort,
          .key = text_in(kJobKeyVariable)};
}

Launch as_for_pytorch() {
  Launch launch = without_mpi("RANK", "WORLD_SIZE");
  if (launch.ranks == 1) return {};
  if (text_in("TORCHELASTIC_USE_AGENT_STORE") == "True") launch.way = Launch::Way::kAgentStore;
  launch.leader = {text_in("MASTER_ADDR"), checked_number_in("MASTER_PORT", 1, kLastPort)};
  // Loopback may stand for rank 0's own address in the command for that host alone.
  launch.one_host = is_set("LOCAL_WORLD_SIZE")
                        ? number_in("LOCAL_WORLD_SIZE", 0) == launch.ranks
                        : launch.leader.is_loopback() || launch.leader.host == "localhost";
  launch.job = text_in("TORCHELASTIC_RUN_ID");
  return launch;
}

Launch as_slurm_step() {
  // Below the ports that the system hands out.
  constexpr int64_t kFirstPort = 20000;
  constexpr int64_t kPorts = 10007;
  constexpr int64_t kStepsApart = 101;
  Launch launch = without_mpi("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  const int64_t job = number_in("SLURM_JOB_ID", 0);
  const int64_t step = number_in("SLURM_STEP_ID", 0);
  launch.leader = {
      is_set("MASTER_ADDR") ? text_in("MASTER_ADDR") : first_host(text_in("SLURM_STEP_NODELIST")),
      is_set("MASTER_PORT") ? checked_number_in("MASTER_PORT", 1, kLastPort)
                            : static_cast<int>(kFirstPort + (job * kStepsApart + step) % kPorts)};
  launch.one_host = number_in("SLURM_STEP_NUM_NODES", 0) == 1;
  launch.job = fmt::format("{}.{}", job, step);
  return launch;
}

}  // namespace

Launch launched_as() {
  // srun may have started torchrun, and a scheduler's RANK may have reached mpirun's ranks.
  if (is_set("TORCHELASTIC_RUN_ID")) return as_for_pytorch();
  if (is_set("PMIX_RANK") && (has_mpi() || is_set("OMPI_COMM_WORLD_SIZE"))) {
    const int64_t ranks = number_in("OMPI_COMM_WORLD_SIZE", number_in("SLURM_STEP_NUM_TASKS", 1));
    if (ranks > 1 && !has_mpi()) {
      throw InputError({.place = "ingot",
                        .cause = "mpirun has started it, but this build has no MPI",
                        .fix = "start the ranks with --ranks, torchrun or srun"});
    }
    return {static_cast<int>(number_in("PMIX_RANK", 0)), static_cast<int>(ranks)};
  }
  // The other variables also reach processes that are meant to train alone.
  const bool has_key = is_set(kJobKeyVariable);
  if (has_key && is_set("RANK") && is_set("WORLD_SIZE") && is_set("MASTER_ADDR")) {
    return as_for_pytorch();
  }
  // Under `srun --pty`, only the first task has the shell.
  const bool in_step =
      is_set("SLURM_PROCID") && is_set("SLURM_STEP_NUM_TASKS") && !is_set("SLURM_PTY_PORT");
  return in_step && (has_key || is_set("PMIX_RANK")) ? as_slurm_step() : Launch();
}

std::vector<std::string> variables_for(const Launch& launch) {
  return {fmt::format("RANK={}", launch.rank), fmt::format("WORLD_SIZE={}", launch.ranks),
          "MASTER_ADDR=" + launch.leader.host, fmt::format("MASTER_PORT={}", launch.leader.port),
          fmt::format("{}={}", kJobKeyVariable, launch.key)};
}

void forget_launcher() {
  for (const char* variable :
       {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE", "RANK", "WORLD_SIZE",
        "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", kJobKeyVariable}) {
    ::unsetenv(variable);
  }
  if (!has_mpi()) ::unsetenv("PMIX_RANK");
}

void warn_of_other_launchers() {
  for (const char* variable : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "WORLD_SIZE"}) {
    if (number_in(variable, 1) <= 1) continue;
    console::warn(fmt::format(
        "{} is {}, but this process trains alone. For one run on all of them, start it with `srun "
        "--mpi=pmix`, torchrun or Open MPI's mpirun. With plain srun, or with RANK, WORLD_SIZE and "
        "MASTER_ADDR, give all one secret in {}. --ranks 1 keeps the runs apart",
        variable, number_in(variable, 1), kJobKeyVariable));
    return;
  }
}

std::string first_host(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    if (list.front() == '[') {
      host += list.substr(1, list.find_first_of("-,]") - 1);
      list.remove_prefix(std::min(list.find(']'), list.size() - 1));
    } else {
      host += list.front();
    }
    list.remove_prefix(1);
  }
  return host;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string core_set() {
#ifdef __linux__
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return checksum({reinterpret_cast<const char*>(&allowed), sizeof allowed});
#else
  return "";
#endif
}

}  // namespace ingot::parallel
