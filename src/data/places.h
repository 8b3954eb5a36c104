#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"

// Where data lies, as a run file says it. No credential is ever written back.
namespace ingot::data {

/// A file, folder, glob or URL; or a hub dataset by name.
struct Place {
  std::string address;
  std::optional<std::string> split;   // set for a dataset by name, and only then
  std::optional<std::string> config;  // of that dataset
};

/// What one source has in place of the keys of data.* with the same names.
struct OwnFields {
  std::optional<std::string> text_field;
  std::optional<std::string> messages_field;
  std::optional<std::string> prompt_field;
  std::optional<std::string> response_field;

  void describe(config::Keys& key);
  bool operator==(const OwnFields&) const = default;
};

/// Places that are read one after another, as one body of data.
struct SourcePlaces {
  std::vector<Place> places;
  double weight = 1;
  OwnFields fields;
};

/// One source, or the sources of a mixture.
struct Sources {
  std::vector<SourcePlaces> items;

  /// One source of paths or URLs.
  static Sources of(const std::vector<std::string>& addresses);
};

/// Where validation data comes from.
struct Validation {
  enum class Kind { kAuto, kNone, kFraction, kPaths };

  Kind kind = Kind::kAuto;
  double fraction = 0;  // of the training data, under kFraction
  Sources paths;        // under kPaths
  /// Under kAuto, a source with fewer chats keeps none out. This is no key: a run stores it.
  int64_t fewest_chats = 20;
};

/// A short name for the data, fit for a folder; may be empty.
std::string short_name(const Sources& sources);

}  // namespace ingot::data

namespace ingot::config {

template <>
struct Codec<data::Sources> {
  static std::string type();
  static data::Sources read(const Value& value, const std::string& key);
  static Value write(const data::Sources& sources);
};

template <>
struct Codec<data::Validation> {
  static std::string type();
  static data::Validation read(const Value& value, const std::string& key);
  static Value write(const data::Validation& validation);
};

}  // namespace ingot::config
