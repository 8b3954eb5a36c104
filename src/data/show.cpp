#include "data/show.h"

#include <fmt/format.h>

namespace ingot::data {

Json describe_row(const Batch& row, const text::Tokenizer* tokenizer) {
  const auto inputs = std::span(row.inputs).first(row.filled.front());
  std::vector<int32_t> documents(row.length, -1);
  for (size_t column = 0; column < inputs.size(); ++column) {
    documents[column] =
        column == 0 ? 0 : documents[column - 1] + (row.positions[column] == 0 ? 1 : 0);
  }
  return {{"input_ids", row.inputs},
          {"targets", row.targets},
          {"positions", row.positions},
          {"documents", documents},
          {"text", tokenizer != nullptr ? Json(tokenizer->decode(inputs)) : Json()}};
}

std::vector<Stretch> stretches_of(const Batch& row, const text::Tokenizer* tokenizer) {
  std::vector<Stretch> stretches;
  const auto add = [&](int32_t id, bool is_target, bool opens) {
    if (stretches.empty() || opens || stretches.back().is_target != is_target) {
      stretches.push_back({"", is_target, opens});
    }
    const auto bytes = tokenizer != nullptr ? tokenizer->bytes_of(id) : "";
    stretches.back().text += bytes.empty() ? fmt::format("<{}>", id) : std::string(bytes);
  };
  for (int32_t column = 0; column < row.filled.front(); ++column) {
    add(row.inputs[column], column > 0 && row.targets[column - 1] != kIgnored,
        column > 0 && row.positions[column] == 0);
  }
  if (row.targets.back() != kIgnored) add(row.targets.back(), true, false);
  return stretches;
}

}  // namespace ingot::data
