#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

// Processes that do a sweep's work. On Linux none outlives this process, however that ends.
// Start them only from a process with one thread.
namespace ingot::sweep {

using Variables = std::map<std::string, std::string>;

struct Exit {
  int status = -1;    // if it ended by itself
  int signal = 0;     // if it did not
  std::string error;  // unless the status is 0: its last error in one line, or else how it ended

  /// Whether it ended early because it was asked to.
  bool is_stop() const;
};

/// The file of the running program, even if a build has replaced it since. `name` is argv[0].
std::string running_program(const std::string& name);

/// Another run of a program. It stays in this process's group, so Ctrl-C and Ctrl-Z reach it too.
class Child {
 public:
  /// Its stdout is appended to `output`, and its stderr to `log`, which may be the same file.
  Child(std::vector<std::string> words, const Variables& variables, const fs::path& output,
        const fs::path& log);
  /// Kills it, if it still runs.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// Sends SIGTERM, once.
  void ask_to_stop();
  /// How it has ended; nothing while it runs. Never waits.
  const std::optional<Exit>& poll();

 private:
  fs::path log_;
  size_t earlier_bytes_;
  pid_t pid_;
  bool asked_ = false;
  std::optional<Exit> exit_;
};

/// The pause between two polls.
void doze();

/// Calls `work` in a copy of this process, which takes the threads, the memory and any hold on a
/// GPU away with it. What it throws is thrown here.
Json in_own_process(const std::function<Json()>& work);

}  // namespace ingot::sweep
