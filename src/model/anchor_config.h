#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "model/shape.h"

namespace ingot::model {

enum class AnchorKind { kNone, kExogenous, kInternal };

inline std::vector<std::string> spellings(AnchorKind /*tag*/) {
  return {"none", "exogenous", "internal"};
}

/// For each path, where the anchor's coefficient and the block's own start.
struct AnchorStart {
  ByPath<std::array<double, 2>> pairs{{{0.5, 0.5}, {0.5, 0.5}, {0.5, 0.5}, {0.5, 0.5}}};
};

struct AnchorConfig {
  AnchorKind kind = AnchorKind::kNone;
  std::optional<std::vector<Path>> mix;
  std::optional<std::vector<Path>> norm;
  Granularity granularity = Granularity::kElementwise;
  AnchorStart init;
  int64_t dynamic_size = 0;

  void describe(config::Keys& key);

  /// Empty if nothing is mixed. Keys that do not fit each other or `attention` are an InputError.
  std::optional<AnchorShape> shape(const AttentionShape& attention) const;
};

}  // namespace ingot::model

template <>
struct ingot::config::Codec<ingot::model::AnchorStart> {
  static std::string type() {
    return "a number, a pair [anchor, own], or a map from q, k, v or g to either";
  }
  static model::AnchorStart read(const Value& value, const std::string& key);
  static Value write(const model::AnchorStart& start);
};
