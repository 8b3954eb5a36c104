#include "parallel/host/meeting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <sys/resource.h>

#include <stdexcept>
#include <system_error>
#include <thread>

#include "base/console.h"
#include "base/json.h"

namespace ingot::parallel {
namespace {

/// For each step of a greeting, so that a stranger who says nothing holds up nobody for long.
constexpr double kGreetingSeconds = 5;
constexpr size_t kLongestGreeting = 1024;
constexpr std::chrono::milliseconds kRedialPause{50};

std::string signature(const std::string& key, const std::string& text) {
  std::array<unsigned char, 32> digest{};
  ::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()),
         reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return {digest.begin(), digest.end()};
}

bool is_signed(const std::optional<std::string>& given, const std::string& key,
               const std::string& text) {
  const std::string right = signature(key, text);
  return given && given->size() == right.size() &&
         ::CRYPTO_memcmp(given->data(), right.data(), right.size()) == 0;
}

/// A rank has two links to each other one, and the usual soft limit is 1024 files.
void allow_more_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

class Meeting {
 public:
  Meeting(const Launch& launch, Noticeboard* board)
      : launch_(&launch),
        board_(board),
        leader_{launch.one_host ? kLoopback : launch.leader.host, launch.leader.port},
        links_(launch.ranks),
        addresses_(launch.ranks, nullptr) {
    set_key("");
  }

  std::vector<Links> lead() && {
    try {
      listener_ = Socket::listen(
          {launch_->one_host ? kLoopback : "", board_ == nullptr ? leader_.port : 0});
    } catch (const std::system_error& error) {
      throw std::runtime_error(
          fmt::format("{}\n  fix: set MASTER_PORT to a free port for all ranks", error.what()));
    }
    if (board_ != nullptr) {
      const std::string secret = new_secret();
      set_key(secret);
      board_->pin(json_line({listener_.address().port, secret}));
    }
    admit_higher_ranks();
    const std::string addresses = json_line(addresses_);
    for (int rank = 1; rank < launch_->ranks; ++rank) links_[rank].front().write(addresses);
    return std::move(links_);
  }

  std::vector<Links> follow() && {
    call(0, [&] { return find_leader(); });
    const Socket& to_leader = links_.front().front();
    to_leader.limit_time(0);
    const auto addresses = to_leader.read(kLongestGreeting * launch_->ranks);
    if (!addresses) throw std::runtime_error("rank 0 has ended before all ranks had started");
    addresses_ = Json::parse(*addresses);
    for (int rank = 1; rank < launch_->rank; ++rank) {
      const Address address{addresses_.at(rank).at(0), addresses_.at(rank).at(1)};
      call(rank, [&] {
        return Address{address.is_loopback() ? leader_.host : address.host, address.port};
      });
    }
    admit_higher_ranks();
    return std::move(links_);
  }

 private:
  void set_key(const std::string& secret) {
    key_ = json_line({launch_->job, launch_->ranks, launch_->key, secret});
  }

  /// A notice of an earlier attempt leads nowhere, so it is read again for each try.
  Address find_leader() {
    if (board_ == nullptr) return leader_;
    const Json notice = Json::parse(board_->read(), nullptr, /*allow_exceptions=*/false);
    if (!notice.is_array()) return {};
    set_key(notice.at(1));
    return {leader_.host, notice.at(0)};
  }

  template <class Find>
  void call(int rank, const Find& find) {
    for (size_t lane = 0; lane < links_[rank].size();) {
      const Address address = find();
      Socket link = address.port == 0 ? Socket() : Socket::connect(address, kGreetingSeconds);
      if (link && greet(link, rank, lane)) {
        links_[rank].at(lane++) = std::move(link);
      } else {
        std::this_thread::sleep_for(kRedialPause);
      }
    }
  }

  bool greet(const Socket& link, int rank, size_t lane) {
    const std::string own = new_secret();
    link.write(own);
    const auto theirs = link.read(kLongestGreeting);
    const auto proof = theirs ? link.read(kLongestGreeting) : std::nullopt;
    if (!proof) return false;
    if (!is_signed(proof, key_, fmt::format("answer {} {} {}", rank, own, theirs.value()))) {
      if (std::exchange(warned_, true)) return false;
      console::warn(fmt::format("rank {} has reached a process of another job, or with another {}",
                                launch_->rank, kJobKeyVariable));
      return false;
    }
    // On the interface that leads to rank 0. Those on its host are called by its name.
    Address address = link.address();
    if (!listener_) {
      listener_ = Socket::listen({address.is_loopback() && !launch_->one_host ? "" : address.host});
    }
    const auto card = json_line({launch_->rank, lane, address.host, listener_.address().port});
    return link.write(card) &&
           link.write(signature(key_, fmt::format("call {} {} {}", own, theirs.value(), card)));
  }

  /// What a caller says of itself; null unless it belongs to the job.
  Json hear_caller(const Socket& link) const {
    link.limit_time(kGreetingSeconds);
    const auto theirs = link.read(kLongestGreeting);
    if (!theirs) return nullptr;
    const std::string own = new_secret();
    link.write(own);
    link.write(signature(key_, fmt::format("answer {} {} {}", launch_->rank, *theirs, own)));
    const auto card = link.read(kLongestGreeting);
    const bool belongs = card && is_signed(link.read(kLongestGreeting), key_,
                                           fmt::format("call {} {} {}", *theirs, own, *card));
    return belongs ? Json::parse(card.value()) : Json();
  }

  void admit_higher_ranks() {
    for (size_t missing = Links().size() * (launch_->ranks - 1 - launch_->rank); missing > 0;) {
      Socket link = listener_.accept();
      const Json card = hear_caller(link);
      if (card.is_null()) continue;
      const size_t rank = card.at(0);
      Socket& place = links_.at(rank).at(card.at(1));
      if (place) throw std::runtime_error(fmt::format("two processes say they are rank {}", rank));
      place = std::move(link);
      addresses_[rank] = {card.at(2), card.at(3)};
      --missing;
    }
  }

  const Launch* launch_;
  Noticeboard* board_;
  Address leader_;
  std::string key_;
  Socket listener_;
  std::vector<Links> links_;
  Json addresses_;  // by rank: the host and the port
  bool warned_ = false;
};

}  // namespace

std::vector<Links> meet(const Launch& launch, Noticeboard* board) {
  allow_more_files();
  return launch.rank == 0 ? Meeting(launch, board).lead() : Meeting(launch, board).follow();
}

std::string new_secret() {
  std::array<unsigned char, 16> bytes{};
  if (::RAND_bytes(bytes.data(), bytes.size()) != 1) {
    throw std::runtime_error("the system has no random numbers to give");
  }
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace ingot::parallel
