#pragma once

#include <sys/types.h>

#include <optional>

#include "base/files.h"

// The socket between `--ranks`' supervisor and each of its ranks. Each learns of the other's death
// from it, and ranks get the supervisor's stdout and stderr, so that mpirun's own can be set aside.
namespace ingot::parallel {

/// Names the socket to a supervised rank.
inline constexpr const char* kTetherVariable = "INGOT_SUPERVISOR";
/// The files of the supervisor's private folder.
inline constexpr const char* kSocketName = "socket";
inline constexpr const char* kLogName = "mpirun.log";

/// What a rank says on connecting, and again with its exit status.
struct Greeting {
  int rank = -1;
  pid_t pid = 0;
  int status = -1;
};

/// The supervisor's side. Failures throw std::system_error.
int listen_for_ranks(const fs::path& socket);
/// A descriptor, or -1 if that rank has already gone.
int accept_rank(int listener);
/// Nothing once the rank has gone.
std::optional<Greeting> hear_rank(int descriptor);

/// A rank's side. Without a supervisor it does nothing; with one, the process ends when that does.
class Tether {
 public:
  Tether();

  /// Whether there is a supervisor to tell.
  bool report(int status) const;

 private:
  int descriptor_ = -1;
  Greeting greeting_;
};

}  // namespace ingot::parallel
