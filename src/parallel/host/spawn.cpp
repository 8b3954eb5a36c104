#include "parallel/host/spawn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <span>
#include <system_error>

#include "base/process.h"
#include "base/spawn.h"
#include "parallel/host/meeting.h"
#include "parallel/host/mpi.h"
#include "parallel/host/tether.h"

#ifndef INGOT_MPIRUN
#define INGOT_MPIRUN "mpirun"
#endif

namespace ingot::parallel {
namespace {

/// A variable that the user has set wins.
constexpr std::array<std::pair<const char*, const char*>, 9> kLocalSettings{{
    // Shared memory only. Probing the other transports takes time.
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,sm"},
    {"OMPI_MCA_coll", "basic,libnbc,self"},
    {"OMPI_MCA_osc", "sm"},
    // This host, even in a scheduler's job, and also where there is no ssh.
    {"PRTE_MCA_ras", "^slurm,pbs,gridengine,lsf"},
    {"PRTE_MCA_plm", "ssh"},
    {"PRTE_MCA_plm_ssh_agent", "false"},
    {"PRTE_MCA_odls_base_sigkill_timeout", "0"},
    // Its own polling would yield the core to another rank in the middle of a transfer.
    {"OMPI_MCA_mpi_yield_when_idle", "0"},
}};

pid_t spawn(std::vector<std::string> words, std::vector<std::string> more_variables,
            const fs::path& folder) {
  return spawn_apart({.command = std::move(words),
                      .variables = std::move(more_variables),
                      .log = folder / kLogName,
                      .log_mode = S_IRUSR | S_IWUSR});
}

/// Where the build found it, or else beside the program, or else on PATH.
std::string find_mpirun(const fs::path& program) {
  const auto is_placed = [](const fs::path& path) { return path.is_absolute() && is_there(path); };
  if (is_placed(INGOT_MPIRUN)) return INGOT_MPIRUN;
  const fs::path beside = program.parent_path() / "mpirun";
  if (!is_placed(beside)) return "mpirun";
  // Open MPI's parts would look for each other where they were installed.
  const fs::path prefix = fs::canonical(beside).parent_path().parent_path();
  for (const char* name : {"OPAL_PREFIX", "PRTE_PREFIX", "PMIX_PREFIX"}) {
    ::setenv(name, prefix.c_str(), /*replace=*/0);
  }
  return beside.string();
}

pid_t spawn_mpirun(const LocalJob& job, const fs::path& folder) {
  for (const auto& [name, value] : kLocalSettings) ::setenv(name, value, /*replace=*/0);
  std::vector<std::string> words{find_mpirun(own_program(job.arguments.front())),
                                 "-n",
                                 std::to_string(job.ranks),
                                 "--bind-to",
                                 "none",
                                 "--oversubscribe",
                                 "--allow-run-as-root",
                                 own_program(job.arguments.front())};
  for (const auto& word : std::span(job.arguments).subspan(1)) {
    // To mpirun, a colon starts another program.
    words.push_back(word == ":" ? "./:" : word);
  }
  return spawn(std::move(words), {}, folder);
}

}  // namespace

std::string own_program(const std::string& name) {
  std::error_code unknown;
  const auto path = fs::read_symlink("/proc/self/exe", unknown);
  return fs::exists(path, unknown) ? path.string() : name;
}

std::vector<pid_t> spawn_ranks(const LocalJob& job, const fs::path& folder) {
  forget_launcher();
  if (job.ranks * job.threads > usable_cores()) {
    ::setenv("OMP_WAIT_POLICY", "passive", /*replace=*/0);
  }
  ::setenv(kHeadStartVariable, fmt::to_string(seconds_since_launch()).c_str(), /*replace=*/1);
  ::setenv(kTetherVariable, (folder / kSocketName).c_str(), /*replace=*/1);
  if (has_mpi()) return {spawn_mpirun(job, folder)};

  std::vector<std::string> words = job.arguments;
  words.front() = own_program(words.front());
  Launch launch{
      .ranks = job.ranks, .leader = Socket::listen({kLoopback}).address(), .key = new_secret()};
  std::vector<pid_t> ranks;
  for (; launch.rank < job.ranks; ++launch.rank) {
    ranks.push_back(spawn(words, variables_for(launch), folder));
  }
  return ranks;
}

}  // namespace ingot::parallel
