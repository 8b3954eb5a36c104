#include "adapt/retrofit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "base/random.h"
#include "model/folder.h"
#include "model/folder_files.h"
#include "model/model_code.h"
#include "model/recurrent_fields.h"
#include "model/weight_files.h"
#include "params/tensors.h"

namespace ingot::config {

adapt::Layers Codec<adapt::Layers>::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kList) return {.count = Codec<int64_t>::read(value, key)};
  return {.indices = Codec<std::vector<int64_t>>::read(value, key)};
}

Value Codec<adapt::Layers>::write(const adapt::Layers& layers) {
  return layers.count ? Codec<int64_t>::write(*layers.count)
                      : Codec<std::vector<int64_t>>::write(layers.indices);
}

}  // namespace ingot::config

namespace ingot::adapt {
namespace {

constexpr const char* kAdapter = "transformer.adapter.weight";

[[noreturn]] void refuse_source(const fs::path& place, const std::string& what,
                                const std::string& fix = "start from a Llama or an OLMo 2") {
  throw InputError({
      .place = place.string(),
      .cause = fmt::format("the blocks of a recurrent model cannot express {}", what),
      .fix = fix,
  });
}

/// The source's config.json, which must ask for nothing that the recurrent blocks lack.
struct Source {
  explicit Source(const model::ModelFolder& folder) {
    const fs::path place = folder.path() / model::kConfigFile;
    const Json type = folder.fields().value("model_type", Json());
    is_olmo2 = type == "olmo2";
    if (!is_olmo2 && type != "llama" && type != "mistral") {
      refuse_source(place, fmt::format("model_type {}", type.dump()));
    }
    config = folder.config();
    shape = config.settle();
    if (shape.mlp.activation != ops::cpu::Activation::kSilu) {
      refuse_source(place, "hidden_act " + config.shape.hidden_act);
    }
    if (shape.attention.clip != 0) refuse_source(place, "clip_qkv");
    for (const auto& layer : shape.layers) {
      if (layer.window == 0 || layer.window >= shape.context) continue;
      refuse_source(place, fmt::format("a sliding_window of {}", layer.window),
                    "if rows will be no longer than that, set it to null in a copy of config.json");
    }
  }

  bool is_olmo2;
  model::ModelConfig config;
  model::Shape shape;
};

/// `first` is where a count of layers starts.
std::vector<int64_t> pick_layers(const std::string& part, const Layers& layers, int64_t first,
                                 int64_t total) {
  if (layers.count && (first < 0 || first + *layers.count > total)) {
    throw InputError({
        .key = "retrofit." + part,
        .cause = fmt::format("{} layers do not fit: there is room for {} of the source's {}",
                             *layers.count, std::min(first + *layers.count, total), total),
        .fix = "take fewer, or list them",
    });
  }
  std::vector<int64_t> indices(layers.count.value_or(0));
  std::iota(indices.begin(), indices.end(), first);
  for (const int64_t index : layers.indices) {
    indices.push_back(index);
    if (index < total) continue;
    throw InputError({.key = "retrofit." + part,
                      .cause = fmt::format("the source has no layer {}", index),
                      .fix = fmt::format("list layers from 0 to {}", total - 1)});
  }
  return indices;
}

Cut choose_layers(const RetrofitConfig& config, int64_t total) {
  const Layers outer{.count = std::clamp<int64_t>(total / 4, 1, 4)};
  const Layers prelude = config.prelude.value_or(outer);
  const Layers coda = config.coda.value_or(outer);
  const Layers core = config.core.value_or(Layers{.count = std::max<int64_t>(3 * total / 8, 1)});
  Cut cut{.prelude = pick_layers("prelude", prelude, 0, total),
          .coda = pick_layers("coda", coda, total - coda.count.value_or(0), total)};
  const int64_t end = cut.coda.empty() ? total : cut.coda.front();
  cut.core = pick_layers("core", core, end - core.count.value_or(0), total);
  if (cut.core.empty()) {
    throw InputError(
        {.key = "retrofit.core", .cause = "the core has no layer", .fix = "give it at least one"});
  }
  // Only lists say plainly that a layer is wanted twice.
  const std::array counted{prelude.count.has_value(), core.count.has_value(),
                           coda.count.has_value()};
  const std::array parts{&cut.prelude, &cut.core, &cut.coda};
  for (const auto& [a, b] : {std::pair(0, 1), {1, 2}, {0, 2}}) {
    const auto shared = std::ranges::find_first_of(*parts[a], *parts[b]);
    if (shared == parts[a]->end() || !(counted[a] || counted[b])) continue;
    throw InputError({
        .key = b == 1 || a == 1 ? "retrofit.core" : "retrofit.coda",
        .cause = fmt::format("prelude {}, core {} and coda {} overlap in layer {} of {}",
                             cut.prelude, cut.core, cut.coda, *shared, total),
        .fix = "take fewer layers, or give lists to use a layer twice",
    });
  }
  return cut;
}

/// A new tensor: the rows of some of the source's, one after another.
struct Stack {
  std::string name;
  std::vector<std::pair<std::string, std::vector<int64_t>>> parts;  // with their shapes
};

std::vector<Stack> layer_stacks(const Source& source, int64_t layer, const std::string& prefix) {
  const auto part = [&](std::string_view name, std::vector<int64_t> shape) {
    return std::pair(fmt::format("model.layers.{}.{}.weight", layer, name), std::move(shape));
  };
  const int64_t width = source.shape.width;
  const int64_t queries = source.shape.heads * source.shape.head_dim;
  const int64_t keys = source.shape.kv_heads * source.shape.head_dim;
  const bool olmo = source.is_olmo2;
  std::vector<Stack> stacks{
      {"norm_1", {part(olmo ? "post_attention_layernorm" : "input_layernorm", {width})}},
      {"attn.Wqkv",
       {part("self_attn.q_proj", {queries, width}), part("self_attn.k_proj", {keys, width}),
        part("self_attn.v_proj", {keys, width})}},
      {"attn.proj", {part("self_attn.o_proj", {width, queries})}},
      {"norm_2", {part(olmo ? "post_feedforward_layernorm" : "post_attention_layernorm", {width})}},
      {"mlp.fc",
       {part("mlp.gate_proj", {source.shape.mlp_width, width}),
        part("mlp.up_proj", {source.shape.mlp_width, width})}},
      {"mlp.proj", {part("mlp.down_proj", {width, source.shape.mlp_width})}},
  };
  if (olmo) {
    stacks.push_back({"attn.q_norm", {part("self_attn.q_norm", {queries})}});
    stacks.push_back({"attn.k_norm", {part("self_attn.k_norm", {keys})}});
  }
  for (auto& stack : stacks) stack.name = fmt::format("{}.{}.weight", prefix, stack.name);
  return stacks;
}

std::vector<Stack> model_stacks(const Source& source, const Cut& cut,
                                const model::WeightFiles& files) {
  std::string embedding = "model.embed_tokens.weight";
  std::string head = "lm_head.weight";
  if (source.shape.tied)
    embedding = head = files.has(embedding) || !files.has(head) ? embedding : head;
  const std::vector<int64_t> table{source.shape.vocab, source.shape.width};
  std::vector<Stack> stacks{{"transformer.wte.weight", {{embedding, table}}}};
  for (const auto& [part, layers] :
       {std::pair("prelude", &cut.prelude), {"core_block", &cut.core}, {"coda", &cut.coda}}) {
    for (size_t index = 0; index < layers->size(); ++index) {
      const auto more =
          layer_stacks(source, (*layers)[index], fmt::format("transformer.{}.{}", part, index));
      stacks.insert(stacks.end(), more.begin(), more.end());
    }
  }
  stacks.push_back({"transformer.ln_f.weight", {{"model.norm.weight", {source.shape.width}}}});
  stacks.push_back({"lm_head.weight", {{head, table}}});
  return stacks;
}

/// Any tensor that even a cut of all layers would leave behind is part of what cannot be expressed.
void check_nothing_else(const Source& source, const model::WeightFiles& files) {
  const Cut whole{
      .core = pick_layers("core", {.count = source.shape.depth()}, 0, source.shape.depth())};
  std::set<std::string> known{"lm_head.weight"};
  for (const auto& stack : model_stacks(source, whole, files)) {
    for (const auto& part : stack.parts) known.insert(part.first);
  }
  for (const auto& name : files.names()) {
    if (known.contains(name) || name.ends_with("inv_freq")) continue;
    refuse_source(files.folder(), "the tensor " + name);
  }
}

at::Tensor stacked_meta(const Stack& stack, const model::WeightFiles& files) {
  auto shape = stack.parts.front().second;
  shape[0] = 0;
  const auto type = files.meta(stack.parts.front().first).scalar_type();
  for (const auto& [name, wanted] : stack.parts) {
    files.file(name).require(name, wanted);
    shape[0] += wanted[0];
    if (files.meta(name).scalar_type() == type) continue;
    throw InputError({
        .place = files.file(name).path().string(),
        .cause =
            fmt::format("{} is to join {}, but has another type", name, stack.parts.front().first),
        .fix = "save the model in one type",
    });
  }
  return tensors::empty(shape, type, at::kMeta);
}

/// [width, 2 width]. The state meets the first half of the columns, and the prelude's output the
/// second.
void write_adapter(Adapter kind, int64_t seed, const at::Tensor& meta, model::ShardWriter& writer) {
  const int64_t width = meta.size(0);
  const double bound = 1 / std::sqrt(static_cast<double>(2 * width));
  std::vector<double> row(2 * width);
  for (int64_t index = 0; index < width; ++index) {
    const Random random = Random(seed, kAdapter).fork(index);
    for (int64_t column = 0; column < 2 * width; ++column) {
      row[column] = kind == Adapter::kRandom ? bound * (2 * random.uniform(column) - 1)
                                             : static_cast<double>(column == width + index);
    }
    writer.append(tensors::from_values<double>(row, at::kCPU).to(meta.scalar_type()));
  }
}

Json recurrent_fields(const Source& source, const Cut& cut, const Json& old, at::ScalarType type) {
  const model::LoopFields loop;
  const double deviation = model::usual_state_scale(/*sandwich=*/false, source.shape.width);
  const int64_t outer = std::ssize(cut.prelude) + std::ssize(cut.coda);
  const int64_t depth = outer + std::ssize(cut.core) * loop.mean;
  Json fields{
      {"architectures", {"RavenForCausalLM"}},
      {"model_type", "huginn_raven"},
      {"block", source.is_olmo2 ? "olmo2" : "llama"},
      {"n_embd", source.shape.width},
      {"n_heads", source.shape.heads},
      {"num_key_value_heads", source.shape.kv_heads},
      {"head_dim", source.shape.head_dim},
      {"intermediate_size", source.shape.mlp_width},
      {"n_layers", outer + std::ssize(cut.core)},
      {"n_layers_in_prelude", cut.prelude.size()},
      {"n_layers_in_recurrent_block", cut.core.size()},
      {"n_layers_in_coda", cut.coda.size()},
      {"vocab_size", source.shape.vocab},
      {"padded_vocab_size", source.shape.vocab},
      {"norm_eps", source.shape.norm.eps},
      {"tie_embeddings", false},
      {"qk_bias", false},
      {"bias", false},
      {"mean_recurrence", loop.mean},
      {"mean_backprop_depth", loop.backprop},
      {"init_values",
       {{"std", deviation},
        {"out_proj", deviation / std::sqrt(static_cast<double>(2 * depth))},
        {"embedding", deviation},
        {"embed_scale", 1.0}}},
      {"rope_theta", source.config.shape.rope_theta},
      {"rope_scaling",
       model::write_config_fields(source.config, Json::object()).value("rope_scaling", Json())},
      {"max_position_embeddings", source.shape.context},
      {"torch_dtype", model::type_name(type)},
  };
  for (const char* name : {"bos_token_id", "eos_token_id", "pad_token_id"}) {
    fields[name] = old.value(name, Json());
  }
  return fields;
}

}  // namespace

void RetrofitConfig::describe(config::Keys& key) {
  key("prelude", prelude,
      "The layers before the loop; a count takes the first. auto is a quarter, from 1 to 4.")
      .at_least(0);
  key("core", core,
      "The layers of the loop; a count takes those just before the coda. auto is three eighths.")
      .at_least(0);
  key("coda", coda,
      "The layers after the loop; a count takes the last. auto is a quarter, from 1 to 4.")
      .at_least(0);
  key("adapter", adapter,
      "How the loop's input matrix starts. passthrough ignores the state, so the new model at "
      "first equals the chosen layers.");
}

Cut retrofit(const fs::path& name, const RetrofitConfig& config, int64_t seed,
             const fs::path& out) {
  // A hub model's weights are downloaded only if its config will do.
  const Source source(model::ModelFolder(name, /*weights=*/false));
  const model::ModelFolder folder(name);
  const model::WeightFiles files(folder.path());
  check_nothing_else(source, files);
  Cut cut = choose_layers(config, source.shape.depth());
  const auto stacks = model_stacks(source, cut, files);
  params::NamedTensors shapes;
  for (const auto& stack : stacks) shapes.emplace_back(stack.name, stacked_meta(stack, files));
  const auto type = shapes.front().second.scalar_type();
  shapes.emplace_back(
      kAdapter, tensors::empty({source.shape.width, 2 * source.shape.width}, type, at::kMeta));
  if (text::has_tokenizer(folder.path())) {
    text::load_tokenizer(absolute_path(folder.path()))->save(out);
  }

  model::ShardWriter writer(out, shapes);
  Progress progress("tensor", std::ssize(stacks));
  int64_t done = 0;
  for (const auto& stack : stacks) {
    for (const auto& part : stack.parts) writer.copy(files, part.first);
    progress.update(++done, "writing");
  }
  write_adapter(config.adapter, seed, shapes.back().second, writer);
  writer.finish();

  Json fields = recurrent_fields(source, cut, folder.fields(), type);
  model::write_model_code(out, fields);
  OutputFile(out / model::kConfigFile).write(json_page(fields));
  if (!folder.generation_fields().is_null()) {
    OutputFile(out / model::kGenerationFile).write(json_page(folder.generation_fields()));
  }
  return cut;
}

}  // namespace ingot::adapt
