#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ingot::parallel {

inline constexpr const char* kLoopback = "127.0.0.1";

struct Address {
  std::string host;
  int port = 0;

  bool is_loopback() const { return host.starts_with("127.") || host == "::1"; }
};

/// A TCP socket, closed with its owner.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor);
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  /// No host is every interface, and no port is any free one. Throws std::system_error.
  static Socket listen(const Address& address);
  /// Empty if nothing answers there within `seconds`.
  static Socket connect(const Address& address, double seconds);
  Socket accept() const;

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  /// This end's, in numbers.
  Address address() const;

  /// These block, for at most the time limit if it is not 0. They fail once the peer has gone.
  bool write(std::string_view text) const;
  std::optional<std::string> read(size_t most_bytes) const;
  void limit_time(double seconds) const;

 private:
  int descriptor_ = -1;
};

}  // namespace ingot::parallel
