#include "train/chat_markers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/console.h"

namespace ingot::train {

void warn_of_untrained_markers(const Plan& plan, const params::Store& store) {
  constexpr double kBlankShare = 0.01;
  std::set<text::TokenId> markers;
  for (const auto& [source, weight] : plan.dataset->train()) {
    markers.insert(source->facts().chat_markers.begin(), source->facts().chat_markers.end());
  }
  if (markers.empty() || !plan.config.model.from) return;
  const auto is_table = [](const auto& entry) {
    return entry.spec.role == params::Role::kEmbedding;
  };
  const at::Tensor table = std::ranges::find_if(store.parameters(), is_table)->buffers.master;
  const at::Tensor norms = table.norm(2, {1});
  const auto usual = norms.median().item<double>();

  std::vector<std::string_view> untrained;
  for (const text::TokenId id : markers) {
    const auto is_twin = [&](text::TokenId other) {
      return other != id && table[other].equal(table[id]);
    };
    if (norms[id].item<double>() <= kBlankShare * usual || std::ranges::any_of(markers, is_twin)) {
      untrained.push_back(plan.tokenizer->bytes_of(id));
    }
  }
  if (untrained.empty()) return;
  console::warn(fmt::format(
      "the chats use {}, whose embeddings in {} are untrained (blank or all alike). This run "
      "trains them, but a short one may leave the model unable to end its turn; if so train "
      "longer, or "
      "choose a data.chat_template with tokens that the model knows",
      fmt::join(untrained, ", "), plan.config.model.from->source));
}

}  // namespace ingot::train
