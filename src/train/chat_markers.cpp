#include "train/chat_markers.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/console.h"

namespace ingot::train {

void warn_of_untrained_markers(const Plan& plan, const params::Store& store) {
  constexpr double kBlankShare = 0.01;
  constexpr int64_t kRowsAtOnce = 1024;
  std::set<text::TokenId> markers;
  for (const auto& [source, weight] : plan.dataset->train()) {
    markers.insert(source->facts().chat_markers.begin(), source->facts().chat_markers.end());
  }
  if (markers.empty() || !plan.config.model.from) return;
  const auto is_table = [](const auto& entry) {
    return entry.spec.role == params::Role::kEmbedding;
  };
  const params::Parameter& table = *std::ranges::find_if(store.parameters(), is_table);
  const int64_t vocab = table.spec.shape[0];
  const int64_t width = table.spec.shape[1];
  // Only the first rank gets the rows, and never all at once.
  ops::Tensors norms;
  for (int64_t first = 0; first < vocab; first += kRowsAtOnce) {
    const auto rows =
        store.collect(table, {first * width, std::min(kRowsAtOnce, vocab - first) * width});
    if (rows.defined()) norms.push_back(rows.view({-1, width}).norm(2, {1}));
  }
  std::map<text::TokenId, at::Tensor> rows;
  for (const text::TokenId id : markers) rows[id] = store.collect(table, {id * width, width});
  if (norms.empty()) return;
  const auto usual = at::cat(norms).median().item<double>();

  std::vector<std::string_view> untrained;
  for (const text::TokenId id : markers) {
    const auto is_twin = [&](text::TokenId other) {
      return other != id && rows[other].equal(rows[id]);
    };
    if (rows[id].norm().item<double>() <= kBlankShare * usual ||
        std::ranges::any_of(markers, is_twin)) {
      untrained.push_back(plan.tokenizer->bytes_of(id));
    }
  }
  if (untrained.empty()) return;
  console::warn(
      fmt::format("the chats use {}, whose embeddings in {} are untrained (blank or all alike). "
                  "{}, or choose a data.chat_template with tokens that the model knows",
                  fmt::join(untrained, ", "), plan.config.model.from->source,
                  plan.work.frozen.contains(table.spec.name)
                      ? "train.only leaves them so; add the embedding to it"
                      : "This run trains them, but a short one may leave the model unable to end "
                        "its turn; if so train longer"));
}

}  // namespace ingot::train
