#include "parallel/mpi/launch.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/checksum.h"
#include "base/console.h"

namespace ingot::parallel {
namespace {

int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : static_cast<int>(std::strtol(text, nullptr, 10));
}

}  // namespace

Launch launched_as() {
  const int rank = number_in("PMIX_RANK", -1);
  if (rank < 0) return {};
  return {rank, number_in("OMPI_COMM_WORLD_SIZE", number_in("SLURM_STEP_NUM_TASKS", 1))};
}

void warn_of_other_launchers() {
  for (const char* variable : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE"}) {
    if (number_in(variable, 1) <= 1) continue;
    console::warn(fmt::format(
        "{} is {}, but this process trains alone. For one run on all of them, start it with `srun "
        "--mpi=pmix` or Open MPI's mpirun; --ranks 1 keeps the runs apart",
        variable, number_in(variable, 1)));
    return;
  }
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
