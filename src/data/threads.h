#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

// Work in the background. Results and errors arrive in the order of the work, never of the clock.
namespace ingot::data {

/// Unwinds work that was asked to stop.
class Interrupted : public std::exception {};

/// Runs a producer on a thread of its own, a bounded way ahead of the consumer. What the producer
/// throws reaches the consumer after all the items before it.
template <class T>
class Ahead {
 public:
  /// Hands over an item, and waits while the items not yet taken weigh `room` or more.
  using Give = std::function<void(T item, int64_t weight)>;

  Ahead(int64_t room, std::function<void(const Give&, const std::stop_token&)> produce)
      : room_(room), thread_([this, produce = std::move(produce)](const std::stop_token& stop) {
          std::exception_ptr error;
          try {
            produce([&](T item, int64_t weight) { give(std::move(item), weight, stop); }, stop);
          } catch (...) {
            error = std::current_exception();
          }
          const std::lock_guard lock(mutex_);
          done_ = true;
          error_ = error;
          changed_.notify_all();
        }) {}

  /// Whether `next` would return at once, now or within `patience`.
  bool ready(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, patience, [&] { return done_ || !items_.empty(); });
  }

  /// Empty once the producer has returned. Throws Interrupted on a request to stop.
  std::optional<T> next(const std::stop_token& stop = {}) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return done_ || !items_.empty(); });
    if (stop.stop_requested()) throw Interrupted();
    if (items_.empty() && error_) std::rethrow_exception(error_);
    if (items_.empty()) return std::nullopt;
    auto [item, weight] = std::move(items_.front());
    items_.pop_front();
    held_ -= weight;
    changed_.notify_all();
    return std::move(item);
  }

 private:
  void give(T item, int64_t weight, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    items_.emplace_back(std::move(item), weight);
    held_ += weight;
    changed_.notify_all();
    changed_.wait(lock, stop, [&] { return held_ < room_; });
    if (stop.stop_requested()) throw Interrupted();
  }

  int64_t room_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::pair<T, int64_t>> items_;
  int64_t held_ = 0;
  bool done_ = false;
  std::exception_ptr error_;
  std::jthread thread_;  // last, so that it ends before the rest goes
};

/// Threads that run tasks. Those not yet begun are dropped with the object.
template <class Result>
class Workers {
 public:
  explicit Workers(int count) {
    while (std::ssize(threads_) < count) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  std::future<Result> submit(std::function<Result()> task) {
    const std::lock_guard lock(mutex_);
    changed_.notify_one();
    return tasks_.emplace_back(std::move(task)).get_future();
  }

 private:
  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return !tasks_.empty(); });
      if (stop.stop_requested()) return;
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<Result()>> tasks_;
  std::vector<std::jthread> threads_;  // last, so that they end before the rest goes
};

}  // namespace ingot::data
