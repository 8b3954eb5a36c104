#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "data/data_config.h"

namespace ingot::adapt {

enum class Init { kFocus, kWechsel, kScript, kMean, kRandom, kIndex };
enum class Level { kToken, kWord };
enum class Overlap { kExact, kSymbols, kFuzzy };

inline std::vector<std::string> spellings(Init /*tag*/) {
  return {"focus", "wechsel", "script", "mean", "random", "index"};
}
inline std::vector<std::string> spellings(Level /*tag*/) { return {"token", "word"}; }
inline std::vector<std::string> spellings(Overlap /*tag*/) { return {"exact", "symbols", "fuzzy"}; }

/// A path, a URL or a hub id.
struct FileName {
  std::string source;

  /// Without credentials.
  std::string shown() const;
  /// Of a hub repository, its file with the first of `suffixes` that any has.
  fs::path fetch(const std::vector<std::string>& suffixes) const;
};

struct FocusConfig {
  std::optional<FileName> vectors;
  std::optional<data::Sources> corpus;
  Level level = Level::kToken;
  std::vector<Overlap> match{Overlap::kExact};
  int64_t dim = 300;
  int64_t epochs = 3;
  int64_t min_count = 10;

  void describe(config::Keys& key);
};

struct WechselConfig {
  std::optional<FileName> source_vectors;
  std::optional<FileName> target_vectors;
  std::optional<FileName> dictionary;
  int64_t neighbors = 10;
  double temperature = 0.1;

  void describe(config::Keys& key);
};

struct SwapConfig {
  Init init = Init::kFocus;  // a flag, not a key
  int64_t seed = 0;
  config::Auto<int64_t> threads;
  double noise = 1;
  int64_t pad_to = 1;
  FocusConfig focus;
  WechselConfig wechsel;
  data::DataConfig data;  // how the corpus is read

  void describe(config::Keys& key);
  /// An InputError unless `init` has the keys that it needs. Warns of those that it ignores.
  void check() const;
  int thread_count() const;
};

}  // namespace ingot::adapt

template <>
struct ingot::config::Codec<ingot::adapt::FileName> {
  static std::string type() { return "a path, a URL or a hub id"; }
  static adapt::FileName read(const Value& value, const std::string& key);
  static Value write(const adapt::FileName& name) { return Value::string(name.shown()); }
};
