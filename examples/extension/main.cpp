// ingot with one more optimizer and a change to the attention scores. See docs/extending.md.
//
//   my-ingot train data.train=book.txt optim.name=lion model.score_change=alibi out=run
#include <ingot/ingot.h>

/// Lion (Chen et al., 2023) steps along the sign of a blend of the momentum and the gradient.
struct Lion : ingot::UpdateRule {
  double beta1 = 0.9;
  double beta2 = 0.99;

  void describe(ingot::KeyList& key) override {
    key("beta1", beta1, "The momentum's share of the blend.").at_least(0).below(1);
    key("beta2", beta2, "Decay of the momentum.").at_least(0).below(1);
  }

  std::vector<ingot::StateBuffer> buffers(at::IntArrayRef weight_shape) const override {
    return {{"m", weight_shape.vec()}};
  }

  at::Tensor direction(const ingot::WeightUpdate& update) const override {
    const at::Tensor momentum = update.state("m");
    const at::Tensor blend = update.grad().lerp(momentum, beta1);
    momentum.lerp_(update.grad(), 1 - beta2);
    return blend.sign();
  }
};

/// ALiBi (Press et al., 2022) lowers a score with the key's distance, more steeply in early heads.
struct Alibi : ingot::ScoreChange {
  double max_bias = 8;

  void describe(ingot::KeyList& key) override {
    key("max_bias", max_bias, "The last head's slope is 2 to the minus this.").above(0);
  }

  at::Tensor forward(const at::Tensor& scores, const ingot::ScorePlaces& places) const override {
    const at::Tensor slope = ((places.head + 1) * -max_bias / places.heads).exp2();
    return scores - slope * places.distance;
  }
};

int main(int argc, char** argv) {
  ingot::add_optimizer<Lion>("lion", {.elementwise = true, .rate = 0.2, .weight_decay = 0.5});
  ingot::add_score_change<Alibi>("alibi");
  ingot::run_command_line(argc, argv);
}
