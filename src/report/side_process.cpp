#include "report/side_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "base/spawn.h"

namespace ingot::report {

SideProcess::SideProcess(std::vector<std::string> command, const fs::path& log) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  }
  // In a process that was started without a stderr, a socket would take its place.
  for (int& end : ends)
    ::close(std::exchange(end, ::fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  socket_ = ends[0];
  try {
    pid_ = spawn_apart({.command = std::move(command), .input = ends[1], .log = log});
  } catch (const std::system_error&) {
    for (const int end : ends) ::close(end);
    throw;
  }
  ::close(ends[1]);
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
