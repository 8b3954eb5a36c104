#include "parallel/host/tcp.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "base/stopwatch.h"

namespace ingot::parallel {
namespace {

/// Looking for letters costs time for each rank, and they are never urgent.
constexpr std::chrono::duration<double> kProbePause{0.001};

class Pipe;

/// On the wire it is its size, and then its bytes. An empty letter is a farewell.
struct Message {
  Pipe* pipe;
  std::span<std::byte> bytes;
  uint64_t size = bytes.size();
  size_t moved = 0;

  bool is_over() const { return moved == sizeof size + bytes.size(); }
};

/// One direction of a link, and the messages that are to pass it.
class Pipe {
 public:
  Pipe(int descriptor, bool sends) : descriptor_(descriptor), sends_(sends) {}

  int descriptor() const { return descriptor_; }
  bool is_idle() const { return std::ranges::all_of(messages_, &Message::is_over); }
  bool is_broken() const { return broken_; }

  Message* add(std::span<std::byte> bytes) { return &messages_.emplace_back(Message{this, bytes}); }
  void forget(const Message* message) {
    messages_.erase(std::ranges::find(messages_, message, [](Message& each) { return &each; }));
  }

  /// Moves what it can without waiting. Once the peer has gone, what is sent is dropped, and what
  /// was to be received never comes.
  void advance() {
    for (Message& message : messages_) {
      while (!message.is_over() && !broken_) {
        if (!move_some(message)) return;
      }
      if (sends_) message.moved = sizeof message.size + message.bytes.size();
      if (message.size == message.bytes.size()) continue;
      throw std::logic_error(fmt::format("{} bytes were awaited from another rank, and {} came",
                                         message.bytes.size(), message.size));
    }
  }

  /// The size of the next message, once that has come.
  std::optional<uint64_t> peek() {
    uint64_t size = 0;
    const ssize_t count = ::recv(descriptor_, &size, sizeof size, MSG_PEEK | MSG_DONTWAIT);
    note_break(count);
    return count == sizeof size ? std::optional(size) : std::nullopt;
  }

 private:
  void note_break(ssize_t count) {
    broken_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  }

  /// False if it has to wait.
  bool move_some(Message& message) {
    const size_t head = std::min(message.moved, sizeof message.size);
    const auto rest = message.bytes.subspan(message.moved - head);
    std::array<iovec, 2> parts{
        {{reinterpret_cast<std::byte*>(&message.size) + head, sizeof message.size - head},
         {rest.data(), rest.size()}}};
    msghdr header{};
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    const ssize_t count = sends_ ? ::sendmsg(descriptor_, &header, MSG_DONTWAIT | MSG_NOSIGNAL)
                                 : ::recvmsg(descriptor_, &header, MSG_DONTWAIT);
    note_break(count);
    message.moved += std::max<ssize_t>(count, 0);
    return count > 0 || broken_;
  }

  int descriptor_;
  bool sends_;
  bool broken_ = false;
  std::list<Message> messages_;
};

class Tcp final : public Transport {
 public:
  Tcp(int rank, std::vector<Links> links) : rank_(rank), links_(std::move(links)) {
    peers_.resize(links_.size());
    for (size_t lane = 0; lane < own_ends_.size(); ++lane) {
      std::array<int, 2> ends{};
      if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot make a socket");
      }
      links_[rank].at(lane) = Socket(ends[0]);
      own_ends_.at(lane) = Socket(ends[1]);
      for (int peer = 0; peer < std::ssize(links_); ++peer) {
        const int descriptor = links_[peer].at(lane).descriptor();
        peers_[peer].out.emplace_back(descriptor, /*sends=*/true);
        peers_[peer].in.emplace_back(peer == rank ? ends[1] : descriptor, /*sends=*/false);
      }
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(peers_.size()); }

  Request send(int peer, Lane lane, std::span<const std::byte> bytes) override {
    // iovec serves both directions.
    auto* first = const_cast<std::byte*>(bytes.data());
    return peers_[peer].out[static_cast<size_t>(lane)].add({first, bytes.size()});
  }

  Request receive(int peer, Lane lane, std::span<std::byte> bytes) override {
    return peers_[peer].in[static_cast<size_t>(lane)].add(bytes);
  }

  std::optional<Envelope> probe() override {
    if (!found_letter_ && since_probe_.seconds() < kProbePause.count()) return std::nullopt;
    since_probe_.restart();
    std::vector<pollfd> boxes;
    boxes.reserve(peers_.size());
    for (Peer& peer : peers_) {
      boxes.push_back({peer.has_left ? -1 : peer.letters().descriptor(), POLLIN, 0});
    }
    ::poll(boxes.data(), boxes.size(), 0);
    found_letter_ = true;
    for (int peer = 0; peer < size(); ++peer) {
      if (boxes[peer].revents == 0) continue;
      if (const size_t bytes = open_box(peer)) return Envelope{peer, bytes};
    }
    found_letter_ = false;
    return std::nullopt;
  }

  bool finished(std::vector<Request>& requests) override {
    std::erase_if(requests, [](Request request) {
      const auto* message = static_cast<Message*>(request);
      if (!message->is_over()) message->pipe->advance();
      if (!message->is_over()) return false;
      message->pipe->forget(message);
      return true;
    });
    return requests.empty();
  }

  std::vector<int> take_lost() override { return std::exchange(lost_, {}); }

  /// A process that ends with bytes unread makes the system drop those that it has yet to send.
  void finalize() override {
    std::vector<Request> requests;
    requests.reserve(peers_.size());
    for (int peer = 0; peer < size(); ++peer) requests.push_back(send(peer, Lane::kLetters, {}));
    std::list<std::vector<std::byte>> unread;
    while (!finished(requests) || !std::ranges::all_of(peers_, &Peer::has_left)) {
      while (const auto letter = probe()) {
        requests.push_back(
            receive(letter->peer, Lane::kLetters, unread.emplace_back(letter->bytes)));
      }
      std::this_thread::sleep_for(kProbePause);
    }
  }

 private:
  struct Peer {
    std::vector<Pipe> out;  // by lane
    std::vector<Pipe> in;
    bool has_left = false;

    Pipe& letters() { return in[static_cast<size_t>(Lane::kLetters)]; }
  };

  /// The size of the peer's next letter; 0 if there is none yet, or it has left.
  size_t open_box(int rank) {
    Peer& peer = peers_[rank];
    Pipe& box = peer.letters();
    box.advance();
    const auto bytes = box.is_idle() ? box.peek() : std::nullopt;
    if (box.is_broken()) lost_.push_back(rank);
    peer.has_left = box.is_broken() || bytes == 0U;
    if (bytes == 0U) {
      box.add({});
      box.advance();
    }
    return bytes.value_or(0);
  }

  int rank_;
  std::vector<Links> links_;
  Links own_ends_;  // where what this rank sends to itself comes out
  std::vector<Peer> peers_;
  std::vector<int> lost_;
  Stopwatch since_probe_;
  bool found_letter_ = false;
};

}  // namespace

std::unique_ptr<Transport> start_tcp(int rank, std::vector<Links> links) {
  return std::make_unique<Tcp>(rank, std::move(links));
}

}  // namespace ingot::parallel
