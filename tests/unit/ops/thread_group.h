#pragma once

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "parallel/groups.h"

namespace ingot::test {

/// A group whose members are threads. It is as strict as an engine may be: two ranks must make
/// their calls in the same order over all groups, a result arrives only in `wait`, and what the
/// contract leaves undefined becomes NaN.
class ThreadGroup final : public parallel::Group {
 public:
  /// Calls `rank` on a thread for each. An exception fails the test, and ends the others' waits.
  static void run(const parallel::Mesh& mesh,
                  const std::function<void(const parallel::Groups&)>& rank) {
    const int own_threads = at::get_num_threads();
    Post post;
    std::vector<std::thread> threads;
    for (int index = 0; index < mesh.ranks(); ++index) {
      threads.emplace_back([&, index] {
        at::set_num_threads(1);
        try {
          rank(parallel::make_groups(mesh, index, [&](const std::vector<int>& ranks) {
            return std::shared_ptr<Group>(new ThreadGroup(post, ranks, index));
          }));
        } catch (const std::exception& error) {
          if (post.close()) ADD_FAILURE() << "rank " << index << ": " << error.what();
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    at::set_num_threads(own_threads);
  }
  static void run(int64_t size, const std::function<void(Group&)>& member) {
    run({.replicate = size}, [&](const parallel::Groups& groups) { member(*groups.all); });
  }

  int64_t rank() const override { return std::ranges::find(ranks_, own_) - ranks_.begin(); }
  int64_t size() const override { return std::ssize(ranks_); }

  parallel::Pending all_gather(const at::Tensor& whole, const parallel::Cuts& cuts) override {
    if (size() == 1) return {};
    return delivering({{whole, at::cat(everyones("all-gather", own_piece(whole, cuts)))}});
  }
  parallel::Pending reduce_scatter(const at::Tensor& whole, const parallel::Cuts& cuts) override {
    if (size() == 1) return {};
    const auto sums = at::stack(everyones("reduce-scatter", whole)).sum(0);
    const auto result = at::full_like(sums, NAN);
    own_piece(result, cuts).copy_(own_piece(sums, cuts));
    return delivering({{whole, result}});
  }
  parallel::Pending all_reduce(const at::Tensor& flat, parallel::Reduction reduction) override {
    if (size() == 1) return {};
    const auto all = at::stack(everyones("all-reduce", flat));
    return delivering({{flat, reduction == parallel::Reduction::kSum ? all.sum(0) : all.amax(0)}});
  }
  parallel::Pending exchange(const std::vector<parallel::Parcel>& sends,
                             const std::vector<parallel::Parcel>& receives) override {
    for (const auto& [member, tensor] : sends) send("exchange", member, tensor);
    Results results;
    for (const auto& [member, tensor] : receives)
      results.emplace_back(tensor, receive("exchange", member));
    return delivering(std::move(results));
  }

 private:
  using Results = std::vector<std::pair<at::Tensor, at::Tensor>>;  // rooms, and their values

  struct Letter {
    std::string call;
    std::vector<int> group;
    at::Tensor values;
  };

  class Post {
   public:
    void send(int from, int to, Letter letter) {
      const std::scoped_lock lock(mutex_);
      boxes_[{from, to}].letters.push_back(std::move(letter));
      boxes_[{from, to}].news.notify_one();
    }
    Letter receive(int from, int to) {
      std::unique_lock lock(mutex_);
      Box& box = boxes_[{from, to}];
      box.news.wait_for(lock, std::chrono::minutes(1),
                        [&] { return closed_ || !box.letters.empty(); });
      TORCH_CHECK(!box.letters.empty(), "nothing came from rank ", from);
      Letter letter = std::move(box.letters.front());
      box.letters.pop_front();
      return letter;
    }
    /// Whether it was open.
    bool close() {
      const std::scoped_lock lock(mutex_);
      for (auto& [ends, box] : boxes_) box.news.notify_one();
      return !std::exchange(closed_, true);
    }

   private:
    struct Box {
      std::deque<Letter> letters;
      std::condition_variable news;
    };

    std::mutex mutex_;
    std::map<std::pair<int, int>, Box> boxes_;
    bool closed_ = false;
  };

  ThreadGroup(Post& post, std::vector<int> ranks, int own)
      : post_(&post), ranks_(std::move(ranks)), own_(own) {}

  static parallel::Pending delivering(Results results) {
    for (const auto& [room, values] : results) {
      TORCH_CHECK(room.is_contiguous() && room.numel() == values.numel() &&
                      room.scalar_type() == values.scalar_type(),
                  values.sizes(), " came for a room of ", room.sizes());
    }
    return parallel::Pending([results = std::move(results)] {
      for (const auto& [room, values] : results) room.variable_data().view(-1).copy_(values);
    });
  }

  at::Tensor own_piece(const at::Tensor& whole, const parallel::Cuts& cuts) const {
    return whole.slice(0, cuts[rank()], cuts[rank() + 1]);
  }

  void send(const std::string& call, int64_t member, const at::Tensor& values) {
    TORCH_CHECK(values.is_contiguous(), call, " of strides ", values.strides());
    post_->send(own_, ranks_[member], {call, ranks_, values.variable_data().view(-1).clone()});
  }
  at::Tensor receive(const std::string& call, int64_t member) {
    const Letter letter = post_->receive(ranks_[member], own_);
    TORCH_CHECK(letter.call == call && letter.group == ranks_, call, " among ", ranks_,
                " met rank ", ranks_[member], "'s ", letter.call, " among ", letter.group);
    return letter.values;
  }
  std::vector<at::Tensor> everyones(const std::string& call, const at::Tensor& own) {
    for (int64_t member = 0; member < size(); ++member) send(call, member, own);
    std::vector<at::Tensor> all;
    for (int64_t member = 0; member < size(); ++member) all.push_back(receive(call, member));
    return all;
  }

  Post* post_;
  std::vector<int> ranks_;
  int own_;
};

}  // namespace ingot::test
