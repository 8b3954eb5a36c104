#include "model/recurrent_fields.h"

#include <cmath>

namespace ingot::model {
namespace {

/// Huginn's, which the retrofitted models keep at any width.
constexpr double kPublishedStateScale = 0.008703882797784892;

void move_field(Json& fields, const char* from, const char* to) {
  if (!fields.contains(from)) return;
  const Json value = fields[from];
  fields.erase(from);
  fields[to] = value;
}

Json init_value(const Json& fields, const char* name) {
  const Json values = fields.value("init_values", Json());
  return values.is_object() ? values.value(name, Json()) : Json();
}

}  // namespace

double usual_state_scale(bool sandwich, int64_t width) {
  return sandwich ? std::sqrt(2 / (5 * static_cast<double>(width))) : kPublishedStateScale;
}

Json from_published(Json fields, const std::string& place, LoopFields& loop) {
  std::optional<double> scale;
  std::optional<double> embed_scale;
  config::Keys key;
  key("mean_recurrence", loop.mean, "").at_least(1).at_most(1 << 16);
  key("mean_backprop_depth", loop.backprop, "").at_least(1).at_most(1 << 16);
  key("state_std", loop.state_std, "").at_least(0);
  key("init_values.std", scale, "").at_least(0);
  key("init_values.embed_scale", embed_scale, "").above(0);
  Json known{
      {"init_values",
       {{"std", init_value(fields, "std")}, {"embed_scale", init_value(fields, "embed_scale")}}}};
  for (const char* name : {"mean_recurrence", "mean_backprop_depth", "state_std"}) {
    if (!fields.value(name, Json()).is_null()) known[name] = fields[name];
  }
  read_keys(key, known, place);
  if (!loop.state_std && scale) loop.state_std = *scale * embed_scale.value_or(1);
  if (embed_scale) fields["embed_scale"] = *embed_scale;

  if (!fields.value("padded_vocab_size", Json()).is_null())
    move_field(fields, "padded_vocab_size", "vocab_size");
  // A retrofitted model has these two as well, but stale.
  const bool sandwich = fields.value("block", Json()) == "sandwich";
  if (sandwich) move_field(fields, "rope_base", "rope_theta");
  if (sandwich || !fields.contains("max_position_embeddings")) {
    move_field(fields, "block_size", "max_position_embeddings");
  }
  return fields;
}

void to_published(const ModelConfig& model, const Json& source, Json& fields) {
  const ShapeConfig& shape = model.shape;
  const int64_t vocab = shape.vocab_size.value();
  fields["padded_vocab_size"] = vocab;
  if (source.value("padded_vocab_size", Json()) == vocab)
    fields["vocab_size"] = source.value("vocab_size", Json(vocab));
  fields["mean_recurrence"] = model.loop.mean;
  fields["mean_backprop_depth"] = model.loop.backprop;

  const double usual = usual_state_scale(shape.loop.is_sandwich(), shape.hidden_size.value());
  const int64_t blocks_run = shape.loop.layers() + (model.loop.mean - 1) * shape.loop.core_layers;
  Json values{{"std", usual},
              {"out_proj", usual / std::sqrt(2 * static_cast<double>(blocks_run))},
              {"embedding", usual}};
  if (init_value(source, "std").is_number()) values = source["init_values"];
  const double embed_scale = values["embed_scale"] = shape.options.embed_scale.value();
  fields.erase("embed_scale");
  fields["init_values"] = values;
  if (source.contains("state_std") ||
      model.loop.state_std != values["std"].get<double>() * embed_scale) {
    fields["state_std"] = model.loop.state_std.value();
  }
  if (!shape.loop.is_sandwich()) return;
  move_field(fields, "rope_theta", "rope_base");
  move_field(fields, "max_position_embeddings", "block_size");
}

}  // namespace ingot::model
