#include "parallel/host/tether.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <thread>

#include "parallel/host/launch.h"

namespace ingot::parallel {
namespace {

using Streams = std::array<int, 2>;
constexpr Streams kStreams{STDOUT_FILENO, STDERR_FILENO};

int private_descriptor(int descriptor) {
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return descriptor;
}

/// A socket that `attach`, which is bind or connect, has tied to `path`.
int open_socket(const fs::path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  const int descriptor = private_descriptor(::socket(AF_UNIX, SOCK_STREAM, 0));
  if (attach(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot use " + path.string());
  }
  return descriptor;
}

/// One byte that carries two descriptors.
struct StreamMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Streams))> control{};
  msghdr header{};

  StreamMessage() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(Streams));
  }

  void* streams() { return CMSG_DATA(CMSG_FIRSTHDR(&header)); }
};

}  // namespace

int listen_for_ranks(const fs::path& socket) {
  const int listener = open_socket(socket, &::bind);
  ::listen(listener, SOMAXCONN);
  return listener;
}

int accept_rank(int listener) {
  const int descriptor = private_descriptor(::accept(listener, nullptr, nullptr));
  StreamMessage message;
  std::memcpy(message.streams(), kStreams.data(), sizeof kStreams);
  if (::sendmsg(descriptor, &message.header, MSG_NOSIGNAL) == 1) return descriptor;
  ::close(descriptor);
  return -1;
}

std::optional<Greeting> hear_rank(int descriptor) {
  Greeting greeting;
  if (::recv(descriptor, &greeting, sizeof greeting, MSG_WAITALL) != sizeof greeting) {
    return std::nullopt;
  }
  return greeting;
}

Tether::Tether() {
  const char* socket = std::getenv(kTetherVariable);
  if (socket == nullptr) return;
  descriptor_ = open_socket(socket, &::connect);
  greeting_ = {.rank = launched_as().rank, .pid = ::getpid()};
  report(greeting_.status);
  StreamMessage message;
  if (::recvmsg(descriptor_, &message.header, 0) != 1) std::_Exit(1);
  Streams streams{};
  std::memcpy(streams.data(), message.streams(), sizeof streams);
  for (size_t index = 0; index < streams.size(); ++index) {
    ::dup2(streams[index], kStreams[index]);
    ::close(streams[index]);
  }
  std::thread([descriptor = descriptor_, folder = fs::path(socket).parent_path()] {
    char byte = 0;
    while (::read(descriptor, &byte, 1) < 0 && errno == EINTR) {
    }
    // A supervisor that was killed has left these behind.
    for (const char* name : {kSocketName, kLogName}) ::unlink((folder / name).c_str());
    ::rmdir(folder.c_str());
    std::_Exit(1);
  }).detach();
}

bool Tether::report(int status) const {
  if (descriptor_ < 0) return false;
  const Greeting greeting{greeting_.rank, greeting_.pid, status};
  ::send(descriptor_, &greeting, sizeof greeting, MSG_NOSIGNAL);
  return true;
}

}  // namespace ingot::parallel
