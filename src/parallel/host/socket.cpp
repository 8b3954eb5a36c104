#include "parallel/host/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <system_error>

namespace ingot::parallel {
namespace {

template <class Value>
void set_option(const Socket& socket, int level, int name, const Value& value) {
  ::setsockopt(socket.descriptor(), level, name, &value, sizeof value);
}

/// A socket for the first meaning of `address` with which `attach` succeeds.
template <class Attach>
Socket attached(const Address& address, const Attach& attach) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first) !=
      0) {
    return {};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> meanings(first, &::freeaddrinfo);
  for (const addrinfo* meaning = first; meaning != nullptr; meaning = meaning->ai_next) {
    Socket socket(::socket(meaning->ai_family, SOCK_STREAM, 0));
    if (socket && attach(socket, *meaning)) return socket;
  }
  return {};
}

bool read_exactly(const Socket& socket, void* room, size_t size) {
  for (size_t at = 0; at < size;) {
    const ssize_t count = ::recv(socket.descriptor(), static_cast<char*>(room) + at, size - at, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    at += count;
  }
  return true;
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) return;
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  set_option(*this, IPPROTO_TCP, TCP_NODELAY, 1);
}

Socket& Socket::operator=(Socket&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Socket::~Socket() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Socket Socket::listen(const Address& address) {
  int error = EADDRNOTAVAIL;
  const auto bind = [&](const Socket& socket, const addrinfo& meaning) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    const bool listens = ::bind(socket.descriptor(), meaning.ai_addr, meaning.ai_addrlen) == 0 &&
                         ::listen(socket.descriptor(), SOMAXCONN) == 0;
    error = errno;
    return listens;
  };
  const bool everywhere = address.host.empty();
  Socket socket = attached({everywhere ? "::" : address.host, address.port}, bind);
  if (!socket && everywhere) socket = attached({"0.0.0.0", address.port}, bind);
  if (socket) return socket;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot listen on {}:{}", address.host, address.port));
}

Socket Socket::connect(const Address& address, double seconds) {
  return attached(address, [&](const Socket& socket, const addrinfo& meaning) {
    socket.limit_time(seconds);
    return ::connect(socket.descriptor(), meaning.ai_addr, meaning.ai_addrlen) == 0;
  });
}

Socket Socket::accept() const {
  while (true) {
    if (const int descriptor = ::accept(descriptor_, nullptr, nullptr); descriptor >= 0) {
      return Socket(descriptor);
    }
    if (errno != EINTR && errno != ECONNABORTED) {
      throw std::system_error(errno, std::generic_category(), "cannot accept another rank");
    }
  }
}

Address Socket::address() const {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&own), &size);
  ::getnameinfo(reinterpret_cast<sockaddr*>(&own), size, host.data(), host.size(), port.data(),
                port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), std::stoi(port.data())};
}

bool Socket::write(std::string_view text) const {
  const uint64_t size = text.size();
  std::string message(reinterpret_cast<const char*>(&size), sizeof size);
  message += text;
  for (size_t at = 0; at < message.size();) {
    const ssize_t count = ::send(descriptor_, &message[at], message.size() - at, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    at += count;
  }
  return true;
}

std::optional<std::string> Socket::read(size_t most_bytes) const {
  uint64_t size = 0;
  if (!read_exactly(*this, &size, sizeof size) || size > most_bytes) return std::nullopt;
  std::string text(size, ' ');
  return read_exactly(*this, text.data(), size) ? std::optional(text) : std::nullopt;
}

void Socket::limit_time(double seconds) const {
  const timeval limit{.tv_sec = static_cast<time_t>(seconds)};
  for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO}) set_option(*this, SOL_SOCKET, name, limit);
}

}  // namespace ingot::parallel
