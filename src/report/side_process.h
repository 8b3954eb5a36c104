#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::report {

/// A child that is spoken to in lines, over a socket that is its stdin. It has a session of its
/// own, so a terminal's signals pass it by, and it holds none of this process's outputs. It learns
/// of this process's death when its stdin ends. No call blocks for longer than it is told to.
class SideProcess {
 public:
  /// The program is looked up in PATH, and its output is appended to `log`. Throws
  /// std::system_error if it cannot be started.
  SideProcess(std::vector<std::string> command, const fs::path& log);
  /// Kills the child and its process group.
  ~SideProcess();
  SideProcess(const SideProcess&) = delete;
  SideProcess& operator=(const SideProcess&) = delete;

  /// Queues bytes for `exchange` to send.
  void send(std::string_view bytes) { outbox_ += bytes; }

  /// Waits up to `seconds` for something to happen, sends what the child will take, and returns the
  /// whole lines that it has sent.
  std::vector<std::string> exchange(double seconds);

  /// Whether the child has closed its end, as it does by exiting.
  bool ended() const { return ended_; }

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
  std::string outbox_;
  std::string inbox_;
  bool ended_ = false;
};

}  // namespace ingot::report
