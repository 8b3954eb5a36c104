#include "adapt/swap.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "adapt/new_rows.h"
#include "base/console.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/units.h"
#include "model/family.h"
#include "model/folder_files.h"
#include "model/model_code.h"
#include "params/tensors.h"

namespace ingot::adapt {
namespace {

constexpr const char* kHead = "lm_head.weight";
constexpr const char* kHeadBias = "lm_head.bias";
constexpr const char* kPredictionBlocks = "num_nextn_predict_layers";

/// The tensors that have a row for each token.
struct VocabularyTensors {
  /// By name, a label for the draws. Tensors that are to stay equal have the same one.
  std::map<std::string, std::string> labels;
  bool drops_head = false;  // a tied one that is stored all the same
  int64_t rows = 0;
};

VocabularyTensors find_vocabulary(const model::WeightFiles& files, const Json& fields) {
  const Json tied = fields.value("tie_word_embeddings", fields.value("tie_embeddings", Json()));
  std::string embedding;
  for (const char* name : {kHead, "model.embed_tokens.weight", "embed_tokens.weight",
                           "transformer.wte.weight", "wte.weight"}) {
    if (files.has(name) && (name != kHead || tied != false)) embedding = name;
  }
  if (embedding.empty()) {
    throw InputError({.place = files.folder().string(),
                      .cause = "the weights have no model.embed_tokens.weight or wte.weight",
                      .fix = "name a causal language model of a family that ingot trains"});
  }
  if (tied == false && !files.has(kHead)) {
    throw InputError({.place = files.folder().string(),
                      .cause = fmt::format("the weights have no tensor {}", kHead),
                      .fix = "if the head is the embedding, set tie_word_embeddings to true"});
  }
  VocabularyTensors found{.labels = {{embedding, "input"}}};
  if (files.has(kHead) && embedding != kHead) {
    found.drops_head = tied == true;
    // A config that does not say leaves it to the family; equal bytes then tell.
    const bool same = tied.is_null() && files.entry(kHead).bytes == files.entry(embedding).bytes;
    if (!found.drops_head) found.labels[kHead] = same ? "input" : "output";
  }
  if (files.has(kHeadBias)) found.labels[kHeadBias] = "bias";

  const auto& shape = files.entry(embedding).shape;
  if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0) {
    params::refuse_damaged(files.file(embedding).path(), embedding + " is not a matrix");
  }
  found.rows = shape[0];
  for (const auto& name : std::views::keys(found.labels)) {
    files.file(name).require(name, at::IntArrayRef(shape).slice(0, name == kHeadBias ? 1 : 2));
  }
  return found;
}

/// What the tensors of the blocks that predict further tokens start with. They have their own rows
/// for the old tokens, and ingot does not use them.
std::vector<std::string> prediction_prefixes(const Json& fields) {
  const Json depth = fields.value("num_hidden_layers", Json());
  const Json more = fields.value(kPredictionBlocks, Json());
  std::vector<std::string> prefixes;
  if (!depth.is_number_unsigned() || !more.is_number_unsigned()) return prefixes;
  for (size_t block = 0; block < std::min<size_t>(more.get<size_t>(), 64); ++block)
    prefixes.push_back(fmt::format("model.layers.{}.", depth.get<size_t>() + block));
  return prefixes;
}

void write_swapped_weights(const model::WeightFiles& files, const VocabularyTensors& vocabulary,
                           const params::NamedTensors& shapes, const RowPlan& plan,
                           const SwapConfig& config, const fs::path& out) {
  model::ShardWriter writer(out, shapes);
  Progress progress("tensor", std::ssize(shapes));
  int64_t done = 0;
  for (const auto& [name, meta] : shapes) {
    if (const auto label = vocabulary.labels.find(name); label != vocabulary.labels.end()) {
      const auto old = tensors::empty({vocabulary.rows, meta.numel() / meta.size(0)},
                                      meta.scalar_type(), at::kCPU);
      files.file(name).read(name, 0, old);
      write_new_rows(old, plan,
                     {.rows = meta.size(0),
                      .noise = config.noise,
                      .random = Random(config.seed, "swap").fork(label->second)},
                     writer);
    } else {
      writer.copy(files, name);
    }
    progress.update(++done, "writing");
  }
  writer.finish();
}

Json with_new_ids(Json fields, const Lexicon& target) {
  const auto& [eos, bos, unk, pad] = target.roles;
  fields["bos_token_id"] = bos;
  fields["eos_token_id"] = eos;
  fields["pad_token_id"] = pad;
  // These name ids that now are other tokens.
  for (const char* stale : {"bad_words_ids", "begin_suppress_tokens", "decoder_start_token_id",
                            "force_words_ids", "forced_bos_token_id", "forced_eos_token_id",
                            "sep_token_id", "sequence_bias", "suppress_tokens", "unk_token_id"}) {
    fields.erase(stale);
  }
  return fields;
}

/// Whether `folder` has each file that the `auto_map` of a config takes from it.
bool has_mapped_code(const Json& fields, const fs::path& folder) {
  const Json classes = fields.value("auto_map", Json::object());
  return std::all_of(classes.begin(), classes.end(), [&](const Json& entry) {
    if (!entry.is_string()) return true;
    const auto name = entry.get<std::string>();
    const bool is_elsewhere = name.find("--") != std::string::npos;
    return is_elsewhere || fs::exists(folder / (name.substr(0, name.rfind('.')) + ".py"));
  });
}

/// The source's own Python files, and ingot's where it lacks them, as a hub snapshot does.
void write_swapped_code(const model::ModelFolder& folder, Json& fields, const fs::path& out) {
  Json with_our_code = fields;
  model::write_model_code(out, with_our_code);
  if (fields.contains("auto_map")) {
    for (const auto& entry : fs::directory_iterator(folder.path())) {
      if (entry.path().extension() != ".py" || !entry.is_regular_file()) continue;
      OutputFile(out / entry.path().filename()).write(read_file(entry.path()));
    }
    if (has_mapped_code(fields, out)) return;
  }
  fields = with_our_code;
  // A published recurrent model leaves its kind of block to its own code.
  if (model::ModelFolder::hides_block(fields)) fields["block"] = folder.config().shape.loop.block;
  if (has_mapped_code(fields, out)) return;
  console::warn(
      "the auto_map of config.json names Python files that are not here; copy them into the new "
      "folder before transformers loads it");
}

void write_swapped_configs(const model::ModelFolder& folder, const Lexicon& target, int64_t rows,
                           const fs::path& out) {
  Json fields = with_new_ids(folder.fields(), target);
  fields["vocab_size"] = rows;
  if (fields.contains("padded_vocab_size")) fields["padded_vocab_size"] = rows;
  if (fields.contains(kPredictionBlocks)) fields[kPredictionBlocks] = 0;
  fields.erase("_name_or_path");
  write_swapped_code(folder, fields, out);
  OutputFile(out / model::kConfigFile).write(json_page(fields));
  if (!folder.generation_fields().is_null()) {
    OutputFile(out / model::kGenerationFile)
        .write(json_page(with_new_ids(folder.generation_fields(), target)));
  }
}

}  // namespace

SwapCounts swap_tokenizer(model::ModelFolder folder, const text::Tokenizer& source,
                          const std::shared_ptr<const text::Tokenizer>& target,
                          const SwapConfig& config, const fs::path& out) {
  // The work is shared out in fixed pieces instead, so that the threads do not show in the result.
  at::set_num_threads(1);
  const Lexicon new_tokens(*target, target->size());
  const auto plan_for = [&](int64_t rows) {
    return plan_rows({config, Lexicon(source, rows), new_tokens, target});
  };
  std::optional<RowPlan> early_plan;
  if (!folder.has_fetched_weights()) {
    // Planning reads all other input, and a fault in that should not wait for a download.
    early_plan = plan_for(source.size());
    folder = model::ModelFolder(folder.name());
  }
  const model::WeightFiles files(folder.path());
  const VocabularyTensors vocabulary = find_vocabulary(files, folder.fields());
  SwapCounts counts{.tokens = target->size(),
                    .vocab_size = round_up(target->size(), config.pad_to)};
  params::NamedTensors shapes;
  const auto dropped = prediction_prefixes(folder.fields());
  for (const auto& name : files.names()) {
    if (vocabulary.drops_head && name == kHead) continue;
    if (std::ranges::any_of(dropped, [&](const auto& start) { return name.starts_with(start); }))
      continue;
    const at::Tensor meta = files.meta(name);
    auto shape = meta.sizes().vec();
    if (vocabulary.labels.contains(name)) shape[0] = counts.vocab_size;
    shapes.emplace_back(name, tensors::empty(shape, meta.scalar_type(), at::kMeta));
  }
  if (source.size() > vocabulary.rows) {
    console::warn(
        fmt::format("the model has rows for only {} of its tokenizer's {} ids; the other "
                    "tokens count as new",
                    vocabulary.rows, source.size()));
  }
  if (!source.chat_template().empty() && target->chat_template().empty()) {
    console::warn("the new tokenizer has no chat template, and the old one's is not carried over");
  }

  const RowPlan plan = early_plan && source.size() <= vocabulary.rows ? std::move(*early_plan)
                                                                      : plan_for(vocabulary.rows);
  for (const auto& row : plan.rows) {
    ++(row.mix.empty() ? counts.drawn : row.is_copy ? counts.copied : counts.combined);
  }
  write_swapped_weights(files, vocabulary, shapes, plan, config, out);
  write_swapped_configs(folder, new_tokens, counts.vocab_size, out);
  target->save(out);
  return counts;
}

}  // namespace ingot::adapt
