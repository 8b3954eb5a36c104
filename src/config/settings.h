#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "config/value.h"

namespace ingot::config {

/// Whether an argument is `key=value`, and not a file or a URL.
bool is_override(const std::string& argument);

/// What the user has set: run files and overrides, layered so that the later one wins.
/// Maps merge key by key; anything else is replaced.
class Settings {
 public:
  /// Each argument is a run file or `key=value`.
  void add_arguments(const std::vector<std::string>& arguments);
  /// A file, or else the name of a recipe that is built in. What it `extends` goes in before it.
  void add_file(const fs::path& file);
  void add_override(std::string_view assignment);
  /// Sets a key unless the user has given it a value other than auto. Says whether it did.
  bool fill_in(std::string_view path, const Value& value);

  const Value& root() const { return root_; }

  /// `error`, with the place where its key was set if it names none.
  InputError locate(const InputError& error) const;

 private:
  struct RunFile;

  void add(const RunFile& file);

  Value root_ = Value::map();
  int64_t count_ = 0;
};

/// JSON as a value, all of it written at `place`; and back.
Value from_json(const Json& json, const std::string& place);
Json to_json(const Value& value);

}  // namespace ingot::config
