#include "report/side_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

extern char** environ;

namespace ingot::report {
namespace {

/// Returns an errno, or 0.
int spawn(std::vector<std::string>& command, int input, const fs::path& log, pid_t& pid) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (auto& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0666);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int error =
      ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

SideProcess::SideProcess(std::vector<std::string> command, const fs::path& log) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  }
  // In a process that was started without a stderr, a socket would take its place.
  for (int& end : ends)
    ::close(std::exchange(end, ::fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  socket_ = ends[0];
  const int error = spawn(command, ends[1], log, pid_);
  ::close(ends[1]);
  if (error != 0) {
    ::close(socket_);
    throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
  }
}

SideProcess::~SideProcess() {
  ::close(socket_);
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::vector<std::string> SideProcess::exchange(double seconds) {
  pollfd wanted{.fd = socket_, .events = POLLIN};
  if (!outbox_.empty()) wanted.events |= POLLOUT;
  ::poll(&wanted, 1, static_cast<int>(seconds * 1000));

  const ssize_t sent = ::send(socket_, outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) outbox_.erase(0, static_cast<size_t>(sent));

  std::array<char, 65536> buffer{};
  const ssize_t received = ::recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (received > 0) inbox_.append(buffer.data(), static_cast<size_t>(received));
  if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR)) ended_ = true;

  std::vector<std::string> lines;
  for (size_t end = inbox_.find('\n'); end != std::string::npos; end = inbox_.find('\n')) {
    lines.push_back(inbox_.substr(0, end));
    inbox_.erase(0, end + 1);
  }
  return lines;
}

}  // namespace ingot::report
