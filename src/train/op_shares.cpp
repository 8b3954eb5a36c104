#include "train/op_shares.h"

#include <algorithm>

namespace ingot::train {

Json op_shares(const std::map<std::string, ops::Tally::Row>& rows, int64_t steps, ops::Work best) {
  constexpr double kLeastShare = 0.001;
  double total = 0;
  for (const auto& [name, row] : rows) total += row.seconds;
  std::vector<std::pair<std::string, ops::Tally::Row>> shown;
  ops::Tally::Row rest;
  for (const auto& [name, row] : rows) {
    // Outside its ops, a segment runs the executor, autograd and single ATen calls.
    const bool is_glue =
        name.empty() || name == "forward" || name == "backward" || name.starts_with("block ");
    if (is_glue || row.seconds < kLeastShare * total) {
      rest.seconds += row.seconds;
    } else {
      shown.emplace_back(name, row);
    }
  }
  shown.emplace_back("the rest", rest);
  std::ranges::sort(shown, std::greater(), [](const auto& entry) { return entry.second.seconds; });

  Json table = Json::array();
  for (const auto& [name, row] : shown) {
    Json& entry = table.emplace_back(Json{{"op", name},
                                          {"share", row.seconds / total},
                                          {"seconds", row.seconds / static_cast<double>(steps)}});
    const double computing = row.work.flops / best.flops;
    const double moving = row.work.bytes / best.bytes;
    if (computing + moving == 0) continue;
    if (computing >= moving) {
      entry["flops_per_second"] = row.work.flops / row.seconds;
    } else {
      entry["bytes_per_second"] = row.work.bytes / row.seconds;
    }
    entry["of_bound"] = std::max(computing, moving) / row.seconds;
  }
  return table;
}

}  // namespace ingot::train
