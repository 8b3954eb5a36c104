#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "config/keys.h"
#include "data/places.h"

namespace ingot::data {

enum class Attend { kRow, kDocument };
enum class SeparatorPosition { kEnd, kStart };
enum class Frame { kBoth, kEos, kBos };
enum class LossOn { kAssistant, kAll };

inline std::vector<std::string> spellings(Attend) { return {"row", "document"}; }
inline std::vector<std::string> spellings(SeparatorPosition) { return {"end", "start"}; }
inline std::vector<std::string> spellings(Frame) { return {"both", "eos", "bos"}; }
inline std::vector<std::string> spellings(LossOn) { return {"assistant", "all"}; }

/// "bos", "eos", or an id in digits.
struct TokenName {
  std::string text;
};

/// A map of any values.
struct Variables {
  config::Value map = config::Value::map();
};

struct DataConfig {
  std::optional<Sources> train;
  Validation valid;

  std::string text_field = "text";
  std::optional<std::string> messages_field = "messages";
  std::optional<std::string> prompt_field;
  std::optional<std::string> response_field;
  std::optional<std::string> system;
  std::optional<fs::path> chat_template;
  Variables chat_variables;
  bool skip_bad_rows = false;
  double retry_seconds = 86400;
  double cache_gb = 100;

  Frame frame = Frame::kBoth;
  std::optional<int64_t> max_documents;
  std::optional<int64_t> max_document_tokens;

  LossOn loss_on = LossOn::kAssistant;
  std::vector<TokenName> ignore_targets;
  bool pack = true;
  Attend attend = Attend::kRow;
  std::optional<int64_t> separator;
  SeparatorPosition separator_position = SeparatorPosition::kEnd;

  bool shuffle = true;
  config::Auto<int64_t> shuffle_rows;
  config::Auto<bool> stream;
  int64_t window_bytes = 1 << 20;

  void describe(config::Keys& key);
  /// Parts of `describe` for other commands: how files are read, which documents are kept and how
  /// they are marked, what a chat teaches, and how rows are made. Each name gets `prefix` in front.
  void describe_files(config::Keys& key, const std::string& prefix);
  void describe_documents(config::Keys& key, const std::string& prefix);
  void describe_loss(config::Keys& key, const std::string& prefix);
  void describe_rows(config::Keys& key, const std::string& prefix);

  bool has_train() const { return train.has_value(); }
  /// An InputError without training data.
  void require_train() const;

  /// The most that the downloads may take, and likewise the cached tokens.
  int64_t cache_bytes() const { return static_cast<int64_t>(cache_gb * 1e9); }
};

}  // namespace ingot::data

namespace ingot::config {

template <>
struct Codec<data::TokenName> {
  static std::string type() { return "an id, bos or eos"; }
  static data::TokenName read(const Value& value, const std::string& key);
  static Value write(const data::TokenName& name) { return Value::plain(name.text); }
};

template <>
struct Codec<data::Variables> {
  static std::string type() { return "a map of names to values"; }
  static data::Variables read(const Value& value, const std::string& key);
  static Value write(const data::Variables& variables) { return variables.map; }
};

}  // namespace ingot::config
