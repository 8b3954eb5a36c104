#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "config/keys.h"

namespace ingot::data {

/// Files, folders or globs, read one after another.
struct Paths {
  std::vector<fs::path> items;
};

/// Where validation data comes from.
struct Validation {
  enum class Kind { kAuto, kNone, kFraction, kPaths };

  Kind kind = Kind::kAuto;
  double fraction = 0;  // of the training data, under kFraction
  Paths paths;          // under kPaths
};

enum class Attend { kRow, kDocument };
enum class SeparatorPosition { kEnd, kStart };
enum class Frame { kBoth, kEos, kBos };

inline std::vector<std::string> spellings(Attend) { return {"row", "document"}; }
inline std::vector<std::string> spellings(SeparatorPosition) { return {"end", "start"}; }
inline std::vector<std::string> spellings(Frame) { return {"both", "eos", "bos"}; }

inline constexpr const char* kTextFieldHelp = "The field of a JSON Lines row that holds its text.";

struct DataConfig {
  std::optional<Paths> train;
  Validation valid;
  std::string text_field = "text";
  bool shuffle = true;
  Attend attend = Attend::kRow;
  std::optional<int64_t> separator;
  SeparatorPosition separator_position = SeparatorPosition::kEnd;
  Frame frame = Frame::kBoth;

  void describe(config::Keys& key);

  bool has_train() const { return train.has_value(); }
  /// An InputError without training data.
  void require_train() const;
};

}  // namespace ingot::data

namespace ingot::config {

template <>
struct Codec<data::Paths> {
  static std::string type();
  static data::Paths read(const Value& value, const std::string& key);
  static Value write(const data::Paths& paths);
};

template <>
struct Codec<data::Validation> {
  static std::string type();
  static data::Validation read(const Value& value, const std::string& key);
  static Value write(const data::Validation& validation);
};

}  // namespace ingot::config
