// Extensions that use the parts of the public header which the example leaves out. They compute
// what ingot or the example does, so that tests can compare. PROBE_FAULT adds a faulty one.
#include <ingot/ingot.h>

#include <cmath>
#include <cstdlib>

namespace {

/// AdamW with its default keys, on whole tensors. It counts the steps in a buffer too.
struct WholeAdam : ingot::UpdateRule {
  std::string fault = "none";

  void describe(ingot::KeyList& key) override {
    key("fault", fault, "What it does wrong.", {"none", "name", "state", "shape"});
  }

  std::vector<ingot::StateBuffer> buffers(at::IntArrayRef shape) const override {
    return {{"m", shape.vec()}, {fault == "name" ? "z" : "v", shape.vec()}, {"steps", {}}};
  }

  at::Tensor direction(const ingot::WeightUpdate& update) const override {
    const at::Tensor grad = update.grad();
    const at::Tensor m = update.state(fault == "state" ? "n" : "m").lerp_(grad, 0.1);
    const at::Tensor v = update.state("v").lerp_(grad.square(), 0.05);
    const auto steps = update.state("steps").add_(1).item<double>();
    const at::Tensor direction =
        m / (1 - std::pow(0.9, steps)) / ((v / (1 - std::pow(0.95, update.count()))).sqrt() + 1e-8);
    return fault == "shape" ? direction.sum() : direction;
  }
};

/// A soft cap, by way of every place. Wrong places would change the result.
struct Cap : ingot::ScoreChange {
  int64_t limit = 1;
  bool broken = false;

  void describe(ingot::KeyList& key) override {
    key("limit", limit, "The cap.").above(0).at_most(100);
    key("broken", broken, "Return too few scores.");
  }

  at::Tensor forward(const at::Tensor& scores, const ingot::ScorePlaces& places) const override {
    if (broken) return scores.sum();
    // Without a window, a query sees as many keys as its position says, and its own.
    const at::Tensor counted = places.visible.sum(-1, /*keepdim=*/true) == places.position + 1;
    const at::Tensor reached = (places.distance * places.visible).amax(-1, true) == places.position;
    return (scores / limit).tanh() * limit * counted * reached;
  }
};

/// Even attention in the first block, as if its queries were zero.
struct Flat : ingot::ScoreChange {
  at::Tensor forward(const at::Tensor& scores, const ingot::ScorePlaces& places) const override {
    return places.layer == 0 ? scores.new_zeros(scores.sizes()) : scores;
  }
};

struct BadDefault : Cap {
  BadDefault() { limit = 0; }
};

}  // namespace

int main(int argc, char** argv) {
  ingot::add_optimizer<WholeAdam>("whole");
  ingot::add_optimizer<WholeAdam>("matrices", {.matrices_only = true, .rate = 2});
  ingot::add_optimizer<WholeAdam>("pieces", {.elementwise = true});
  ingot::add_score_change<Cap>("cap");
  ingot::add_score_change<Flat>("flat");
  const char* given = std::getenv("PROBE_FAULT");
  const std::string fault = given == nullptr ? "" : given;
  if (fault == "optimizer") ingot::add_optimizer<WholeAdam>("muon");
  if (fault == "key") ingot::add_score_change<Cap>("hidden_size");
  if (fault == "name") ingot::add_score_change<Flat>("My Change");
  if (fault == "default") ingot::add_score_change<BadDefault>("bad");
  ingot::run_command_line(argc, argv);
}
