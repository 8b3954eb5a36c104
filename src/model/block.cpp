#include "model/block.h"

#include <ATen/TensorOperators.h>

#include "model/signals.h"

namespace ingot::model {

Block::Block(Inventory& inventory, int64_t layer)
    : shape_(&inventory.shape()),
      layer_(layer),
      units_{inventory.open_unit()},
      attention_(inventory, layer),
      mlp_(shape_->layers.at(layer).sparse ? decltype(mlp_)(Experts(inventory, layer))
                                           : Mlp(inventory, layer)),
      around_attention_(inventory, block_names(*shape_, layer).norms[0], "attention"),
      around_mlp_(inventory, block_names(*shape_, layer).norms[1], "mlp") {
  while (units_.back() + 1 < inventory.unit_count()) units_.push_back(units_.back() + 1);
  const auto start = shape_->embedding_mix;
  if (layer > 0 || !start) return;
  const auto prefix = outer_names(*shape_).root + "embedding_mix.";
  of_output_ = inventory.vector(prefix + "layer", uncut(1), *start);
  of_input_ = inventory.vector(prefix + "embedding", uncut(1), *start);
}

std::vector<std::string> Block::reads() const {
  auto names = attention_.mixes() ? anchor_signals(*shape_) : std::vector<std::string>();
  names.emplace_back(signal::kStream);
  if (shape_->backout) names.emplace_back(signal::kBackoutWeights);
  if (shape_->backout && layer_ > 0) names.emplace_back(signal::kBackout);
  return names;
}

at::Tensor Block::feed_forward(const at::Tensor& normed, const Pass& pass) const {
  const auto dense = [&](const at::Tensor& x) {
    const Mlp& mlp = std::get<Mlp>(mlp_);
    mlp.measure(x, pass);
    return mlp(x, pass);
  };
  // Experts take all tokens at once: chunks would shorten products that are short already.
  const auto* experts = std::get_if<Experts>(&mlp_);
  auto branch = experts != nullptr ? pass.team->scatter((*experts)(pass.team->gather(normed), pass))
                                   : pass.team->gather_and_scatter(normed, dense);
  if (pass.sizes != nullptr) pass.sizes->add(ActivationSizes::kMlp, branch);
  return branch;
}

at::Tensor Block::mix_with_input(const at::Tensor& output, const at::Tensor& input) const {
  return (output * ops::tracked(of_output_)).addcmul(input, ops::tracked(of_input_));
}

at::Tensor Block::backout_sum(const Signals& in, const at::Tensor& output) const {
  const auto weight = in.at(signal::kBackoutWeights)[layer_];
  return layer_ == 0 ? output * weight : in.at(signal::kBackout).addcmul(output, weight);
}

Signals Block::operator()(const Signals& in, const Pass& pass) const {
  Stream stream{in.at(signal::kStream)};
  Signals out;
  const auto normed = around_attention_.enter(stream, pass);
  around_attention_.leave(stream, attention_(normed, in, out, pass), pass);
  const auto branch = feed_forward(around_mlp_.enter(stream, pass), pass);
  around_mlp_.leave(stream, branch, pass);

  at::Tensor& output = out[signal::kStream] = stream.total();
  if (of_output_) output = mix_with_input(output, in.at(signal::kStream));
  if (!shape_->backout) return out;
  const auto sum = backout_sum(in, output);
  if (layer_ + 1 < shape_->depth()) {
    out[signal::kBackout] = sum;
  } else {
    output = output - sum;
  }
  return out;
}

}  // namespace ingot::model
