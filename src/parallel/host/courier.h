#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "parallel/host/transport.h"

namespace ingot::parallel {

struct Transfer {
  int peer;
  std::span<std::byte> bytes;
};

/// The one thread that calls the transport, whose transfers advance only while it is being called.
///
/// It runs jobs in the order given, which must be the same on all ranks that share them. Letters
/// travel outside that order, so they also arrive while a job is stuck. It lives until the process
/// ends.
class Courier {
 public:
  using Ticket = uint64_t;
  /// These are called on the courier's thread. An empty letter says that its peer has died.
  using Connect = std::function<std::unique_ptr<Transport>()>;
  using Reader = std::function<void(int peer, const std::string& letter)>;

  /// The job that connects.
  static constexpr Ticket kStart = 1;

  Courier(const Connect& connect, Reader reader);

  /// Valid once kStart is done.
  int rank() const { return transport_->rank(); }
  int size() const { return transport_->size(); }

  Ticket submit(std::function<void()> job);
  /// The job that ends the transport. No letter travels after it.
  Ticket finalize();
  /// Whether the job is done; false once no job has ended for `seconds`. Throws what a job threw.
  bool wait(Ticket ticket, double seconds);

  /// For jobs: returns once all of it has left and arrived. Two ranks list the transfers between
  /// them in the same order.
  void exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives);
  /// By jobs, so far, and by the other engines that count here.
  int64_t sent_bytes() const { return sent_bytes_; }
  void count_sent(int64_t bytes) { sent_bytes_ += bytes; }

  /// From any thread, to any rank, this one too.
  void post(int peer, std::string letter);
  /// Gives the letters that have been posted some time to leave. Not from the courier's thread.
  void flush(double seconds);

 private:
  struct Letter {
    int peer;
    std::string text;
    bool incoming = false;
    std::vector<Transport::Request> request;
  };

  void run();
  void carry_letters();

  Reader reader_;
  std::unique_ptr<Transport> transport_;
  std::list<Letter> under_way_;
  std::atomic<int64_t> sent_bytes_ = 0;
  std::atomic<bool> awaited_ = false;
  bool finalized_ = false;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::deque<std::function<void()>> jobs_;
  std::list<Letter> outbox_;
  int64_t unsent_letters_ = 0;
  Ticket submitted_ = 0;
  Ticket done_ = 0;
  std::exception_ptr fault_;
};

}  // namespace ingot::parallel
