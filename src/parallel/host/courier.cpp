#include "parallel/host/courier.h"

#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "parallel/host/awake.h"

namespace ingot::parallel {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t kLargestMessage = size_t{1} << 26;

constexpr Seconds kIdlePause{0.02};
constexpr Seconds kLetterPause{0.001};
/// A poll that takes this long has moved bytes, and more are likely to follow.
constexpr double kBusyPoll = 40e-6;
constexpr double kSpin = 50e-6;
/// The longest pauses between polls, while training waits for the job and while it does not.
constexpr double kAwaitedPause = 200e-6;
constexpr double kBackgroundPause = 1e-3;

}  // namespace

Courier::Courier(const Connect& connect, Reader reader) : reader_(std::move(reader)) {
  submit([this, connect] { transport_ = connect(); });
  std::thread([this] { run(); }).detach();
}

Courier::Ticket Courier::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  work_.notify_one();
  return ++submitted_;
}

Courier::Ticket Courier::finalize() {
  return submit([this] {
    finalized_ = true;
    transport_->finalize();
  });
}

bool Courier::wait(Ticket ticket, double seconds) {
  std::unique_lock lock(mutex_);
  awaited_ = true;
  for (bool advances = true; advances && done_ < ticket && !fault_;) {
    advances = wait_awake(progress_, lock, seconds,
                          [&, before = done_] { return done_ > before || fault_; });
  }
  awaited_ = false;
  if (fault_) std::rethrow_exception(fault_);
  return done_ >= ticket;
}

void Courier::run() {
  while (!finalized_) {
    std::unique_lock lock(mutex_);
    // After a fault, later jobs would meet the wrong transfers.
    const auto has_job = [&] { return !jobs_.empty() && !fault_; };
    work_.wait_for(lock, under_way_.empty() ? kIdlePause : kLetterPause,
                   [&] { return has_job() || (transport_ && !outbox_.empty()); });
    if (!has_job()) {
      lock.unlock();
      if (transport_) carry_letters();
      continue;
    }
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      job();
      lock.lock();
      ++done_;
    } catch (...) {
      lock.lock();
      fault_ = std::current_exception();
    }
    progress_.notify_all();
  }
}

void Courier::exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives) {
  std::vector<Transport::Request> requests;
  const auto start = [&](const std::vector<Transfer>& transfers, const auto& call) {
    for (const auto& [peer, bytes] : transfers) {
      for (size_t at = 0; at < bytes.size(); at += kLargestMessage) {
        const auto part = bytes.subspan(at, std::min(kLargestMessage, bytes.size() - at));
        requests.push_back(std::invoke(call, *transport_, peer, Lane::kTransfers, part));
      }
    }
  };
  start(receives, &Transport::receive);
  start(sends, &Transport::send);
  for (const Transfer& transfer : sends) count_sent(std::ssize(transfer.bytes));

  // MPI's own waits spin, and would take a core from training while a peer is still computing.
  for (Stopwatch quiet;;) {
    const Stopwatch poll;
    carry_letters();
    if (transport_->finished(requests)) return;
    if (poll.seconds() > kBusyPoll) {
      quiet.restart();
    } else if (quiet.seconds() > kSpin) {
      std::this_thread::sleep_for(
          Seconds(std::min(quiet.seconds() / 4, awaited_ ? kAwaitedPause : kBackgroundPause)));
    }
  }
}

void Courier::post(int peer, std::string letter) {
  const std::scoped_lock lock(mutex_);
  outbox_.push_back({peer, std::move(letter)});
  ++unsent_letters_;
  work_.notify_one();
}

void Courier::flush(double seconds) {
  std::unique_lock lock(mutex_);
  wait_awake(progress_, lock, seconds, [&] { return unsent_letters_ == 0; });
}

void Courier::carry_letters() {
  {
    const std::scoped_lock lock(mutex_);
    under_way_.splice(under_way_.end(), outbox_);
  }
  while (const auto envelope = transport_->probe()) {
    Letter& letter = under_way_.emplace_back(
        Letter{envelope->peer, std::string(envelope->bytes, ' '), /*incoming=*/true});
    letter.request = {transport_->receive(letter.peer, Lane::kLetters,
                                          std::as_writable_bytes(std::span(letter.text)))};
  }
  for (auto letter = under_way_.begin(); letter != under_way_.end();) {
    if (letter->request.empty()) {
      letter->request = {
          transport_->send(letter->peer, Lane::kLetters, std::as_bytes(std::span(letter->text)))};
    }
    if (!transport_->finished(letter->request)) {
      ++letter;
      continue;
    }
    if (letter->incoming) {
      reader_(letter->peer, letter->text);
    } else {
      const std::scoped_lock lock(mutex_);
      --unsent_letters_;
      progress_.notify_all();
    }
    letter = under_way_.erase(letter);
  }
  for (const int peer : transport_->take_lost()) reader_(peer, "");
}

}  // namespace ingot::parallel
