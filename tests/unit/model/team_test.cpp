#include "model/team.h"

#include <ATen/ATen.h>
#include <gtest/gtest.h>

namespace ingot::model {
namespace {

/// The first of two members. It writes g or s as a gather or a scatter starts, and G or S as that
/// is waited for.
class Recorder final : public parallel::Group {
 public:
  int64_t size() const override { return 2; }
  parallel::Pending all_gather(const at::Tensor& whole, const parallel::Cuts& cuts) override {
    gathered.push_back(cuts);
    whole.zero_();
    return record('g', 'G');
  }
  parallel::Pending reduce_scatter(const at::Tensor& /*whole*/,
                                   const parallel::Cuts& /*cuts*/) override {
    return record('s', 'S');
  }

  /// Writes a dot in each direction.
  Team::Term term() {
    return [this](const at::Tensor& x) {
      events_ += '.';
      return ops::differentiable({x}, {ops::raw(x)}, [this](const ops::Tensors& grads) {
        events_ += '.';
        return grads;
      })[0];
    };
  }
  Team::Work work() {
    return [this](const at::Tensor& x, Team::Runs /*tokens*/) { return ops::Tensors{term()(x)}; };
  }

  /// The events so far, then those of the way back.
  std::string there_and_back(const at::Tensor& input, const at::Tensor& output) {
    events_ += ' ';
    ops::backpropagate({output}, {at::ones_like(output)}, {input});
    return std::exchange(events_, "");
  }

  std::vector<parallel::Cuts> gathered;

 private:
  parallel::Pending record(char start, char end) {
    events_ += start;
    return parallel::Pending([this, end] { events_ += end; });
  }

  std::string events_;
};

TEST(Team, OneChunkTravelsWhileAnotherIsWorkedOnInBothDirections) {
  Recorder group;
  const Team team(group, /*tokens=*/10, /*chunks=*/3);
  const auto own = ops::leaf(at::ones({5, 2}));
  const auto all = ops::leaf(at::ones({10, 2}));
  EXPECT_EQ(group.there_and_back(own, team.gather_and_scatter(own, group.term())),
            "gggG.sG.sG.sSSS gggG.sG.sG.sSSS");
  EXPECT_EQ(group.there_and_back(own, team.gather_into(own, group.work()).at(0)),
            "gggG.G.G. .s.s.sSSS");
  EXPECT_EQ(group.there_and_back(all, team.scatter_from(all, group.term())), ".s.s.sSSS gggG.G.G.");
}

TEST(Team, AllMembersSendEquallyMuchOfEachChunk) {
  Recorder group;
  Team(group, /*tokens=*/12, /*chunks=*/3).gather_into(at::ones({6, 1}), group.work());
  EXPECT_EQ(group.gathered, std::vector(3, parallel::Cuts{0, 2, 4}));
}

TEST(Team, MakesNoChunkWithoutTokens) {
  Recorder group;
  const Team team(group, /*tokens=*/1, /*chunks=*/4);
  const auto own = ops::leaf(at::ones({team.run().size, 2}));
  EXPECT_EQ(group.there_and_back(own, team.gather_and_scatter(own, group.term())), "gG.sS gG.sS");
}

}  // namespace
}  // namespace ingot::model
