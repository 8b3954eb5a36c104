#include "report/history.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "config/settings.h"
#include "config/types.h"

namespace ingot::report {
namespace {

/// The page opens with these, or takes its axes from them. There may be thousands of others.
constexpr std::array<std::string_view, 9> kDetailed{
    "loss",   "valid_loss", "lr",     "grad_norm", "tokens_per_second", "peak_memory_bytes",
    "tokens", "flops",      "seconds"};
constexpr size_t kDetailedBuckets = 4096;
constexpr size_t kOtherBuckets = 256;

/// Every run that logs no `flops` is a Llama.
std::optional<double> llama_flops_per_token(const config::Value& config) {
  const auto size = [&](std::string_view key) {
    const config::Value* value = config.find(key);
    return value == nullptr ? NAN : config::as_number(*value).value_or(NAN);
  };
  const double width = size("model.hidden_size");
  const double layers = size("model.num_hidden_layers");
  const double queries = size("model.num_attention_heads") * size("model.head_dim");
  const double keys = size("model.num_key_value_heads") * size("model.head_dim");
  const double block = width * (2 * queries + 2 * keys + 3 * size("model.intermediate_size"));
  const double flops = 6 * (layers * block + width * size("model.vocab_size")) +
                       12 * layers * queries * size("train.seq_len");
  return std::isfinite(flops) ? std::optional(flops) : std::nullopt;
}

}  // namespace

config::Value read_config(const RunFiles& run) {
  config::Settings settings;
  if (fs::exists(run.config())) settings.add_file(run.config());
  return settings.root();
}

History::History(const RunFiles& run)
    : run_(run),
      config_(read_config(run)),
      flops_per_token_(llama_flops_per_token(config_)),
      reader_(run.metrics()) {}

bool History::update() {
  bool any = false;
  while (const MetricsLine* line = reader_.next()) {
    any = true;
    for (const auto& field : line->fields) {
      if (!field.number || field.name == "seconds" || field.name == "flops") continue;
      add(field.name, {line->step, *field.number});
    }
    std::optional<double> seconds;
    std::optional<double> flops;
    if (const auto tokens = line->number("tokens")) {
      const double passed = *tokens - std::exchange(tokens_, *tokens);
      if (const auto speed = line->number("tokens_per_second")) seconds = passed / *speed;
      if (flops_per_token_) flops = passed * *flops_per_token_;
    }
    add_total("seconds", *line, seconds);
    add_total("flops", *line, flops);
  }
  return any;
}

void History::add(std::string_view name, Series::Point point) {
  if (!std::isfinite(point.value)) return;
  auto entry = series_.find(name);
  if (entry == series_.end()) {
    const bool detailed = std::ranges::count(kDetailed, name) > 0;
    entry = series_.emplace(name, Series(detailed ? kDetailedBuckets : kOtherBuckets)).first;
  }
  entry->second.add(point);
}

void History::add_total(std::string_view name, const MetricsLine& line,
                        std::optional<double> estimate) {
  const auto entry = series_.find(name);
  const double before = entry == series_.end() ? 0 : entry->second.last().value;
  if (const auto logged = line.number(name)) {
    // A count that began at a resume goes on from what came before it.
    double& offset = offsets_[name];
    if (*logged + offset < before) offset = before;
    add(name, {line.step, *logged + offset});
  } else if (estimate) {
    add(name, {line.step, before + *estimate});
  }
}

}  // namespace ingot::report
