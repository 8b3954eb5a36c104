#include "model/mup.h"

#include "config/changes.h"

namespace ingot::model {

void MupConfig::describe(config::Keys& key) {
  key("base_width", base_width, "Turns muP on: the hidden_size at which optim.lr was tuned.")
      .at_least(1);
  key("input_alpha", input_alpha, "Multiplies the looked-up embedding.").above(0);
  key("output_alpha", output_alpha,
      "Multiplies the head's input, as base_width over hidden_size does.")
      .above(0);
}

void MupConfig::apply(Shape& shape, double usual_scale) const {
  if (!base_width) return;
  const double widening = static_cast<double>(shape.width) / static_cast<double>(*base_width);
  shape.mup = {.widening = widening,
               .input = input_alpha,
               .output = output_alpha / widening,
               .scores = 1 / (static_cast<double>(shape.head_dim) * usual_scale)};
  for (LayerShape& layer : shape.layers) layer.attention_scale *= shape.mup.scores;
}

void MupConfig::warn_of_idle_keys() const {
  if (base_width) return;
  for (const auto& key : config::changed_keys(*this)) {
    config::warn_idle("model.mup." + key, "model.mup.base_width is not set");
  }
}

}  // namespace ingot::model
