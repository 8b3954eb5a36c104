#include "adapt/row_plan.h"

#include <map>

#include "adapt/words/letters.h"

namespace ingot::adapt {
namespace {

/// Whether a token starts with a space, and its script.
using ScriptClass = std::pair<bool, int>;

std::optional<ScriptClass> class_of(const Token& token) {
  if (token.is_byte || !token.has_text || token.bytes.empty()) return std::nullopt;
  const std::string_view text = token.bytes;
  const bool spaced = text.starts_with(' ');
  return ScriptClass(spaced, main_script(text.substr(spaced && text.size() > 1 ? 1 : 0)));
}

void plan_script(const Swap& swap, RowPlan& plan) {
  std::map<ScriptClass, size_t> set_of;
  for (const auto& token : swap.source.tokens) {
    const auto kind = class_of(token);
    if (!kind) continue;
    const auto [entry, is_new] = set_of.emplace(*kind, plan.sets.size());
    if (is_new) plan.sets.emplace_back();
    plan.sets[entry->second].push_back(token.id);
  }
  for (const auto& token : swap.target.tokens) {
    const auto kind = class_of(token);
    const auto found = kind ? set_of.find(*kind) : set_of.end();
    if (found != set_of.end() && plan.sets[found->second].size() >= 2) {
      plan.rows[token.id].set = found->second;
    }
  }
}

/// What is still to be drawn copies its exact match, and special tokens always find theirs.
void close_plan(const Swap& swap, RowPlan& plan) {
  const Matches exact = exact_matches(swap.source, swap.target);
  for (const auto& token : swap.target.tokens) {
    auto match = exact[token.id];
    for (size_t role = 0; role < swap.target.roles.size() && !match; ++role) {
      if (swap.target.roles[role] == token.id) match = swap.source.roles[role];
    }
    Row& row = plan.rows[token.id];
    if (match && (token.is_special || row.mix.empty())) row.copy(*match);
  }
}

}  // namespace

RowPlan plan_rows(const Swap& swap) {
  const Init init = swap.config.init;
  RowPlan plan{.rows = std::vector<Row>(swap.target.size), .sets = {{}}};
  if (init == Init::kIndex) {
    for (TokenId id = 0; id < std::min(swap.source.size, swap.target.size); ++id) {
      plan.rows[id].copy(id);
    }
  }
  if (init == Init::kIndex || init == Init::kRandom) return plan;
  for (const auto& token : swap.source.tokens) plan.sets.front().push_back(token.id);
  if (init == Init::kMean) return plan;
  if (init == Init::kFocus) plan_focus(swap, plan);
  if (init == Init::kWechsel) plan_wechsel(swap, plan);
  if (init == Init::kScript) plan_script(swap, plan);
  close_plan(swap, plan);
  return plan;
}

}  // namespace ingot::adapt
