#pragma once

#include <ATen/ATen.h>

#include <barrier>
#include <thread>

#include "parallel/group.h"

namespace ingot::test {

/// A group whose members are threads. It gathers and sums.
class ThreadGroup final : public parallel::Group {
 public:
  /// Calls `member` on a thread for each.
  static void run(int64_t size, const std::function<void(Group&)>& member) {
    Shared shared{std::barrier(size), std::vector<at::Tensor>(size)};
    std::vector<std::jthread> threads;
    for (int64_t rank = 0; rank < size; ++rank) {
      threads.emplace_back([&, rank] {
        ThreadGroup group(shared, rank);
        member(group);
      });
    }
  }

  int64_t rank() const override { return rank_; }
  int64_t size() const override { return std::ssize(shared_->posted); }

  parallel::Pending all_gather(const at::Tensor& whole, const parallel::Cuts& cuts) override {
    whole.copy_(at::cat(everyones(whole.slice(0, cuts[rank_], cuts[rank_ + 1]))));
    return {};
  }
  parallel::Pending all_reduce(const at::Tensor& flat, parallel::Reduction reduction) override {
    const auto all = at::stack(everyones(flat));
    flat.copy_(reduction == parallel::Reduction::kSum ? all.sum(0) : all.amax(0));
    return {};
  }

 private:
  struct Shared {
    std::barrier<> barrier;
    std::vector<at::Tensor> posted;
  };

  ThreadGroup(Shared& shared, int64_t rank) : shared_(&shared), rank_(rank) {}

  std::vector<at::Tensor> everyones(const at::Tensor& own) {
    shared_->posted[rank_] = own.clone();
    shared_->barrier.arrive_and_wait();
    auto all = shared_->posted;
    shared_->barrier.arrive_and_wait();
    return all;
  }

  Shared* shared_;
  int64_t rank_;
};

}  // namespace ingot::test
