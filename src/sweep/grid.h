#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "config/settings.h"

// From a command line to the list of runs that it stands for.
namespace ingot::sweep {

/// One value of a key.
struct Choice {
  std::string key;
  std::string text;  // as it was typed
  Json value;
  std::optional<double> number;

  /// Whether `other` spells the same value, as 1e-3 does 0.001.
  bool is(const std::string& other) const;
  /// The text, without any credentials.
  std::string shown() const;
};

using Axis = std::vector<Choice>;     // the values of one key
using Choices = std::vector<Choice>;  // a value for each of some keys

/// Splits at commas, except those in a value that starts with a quote or a bracket.
std::vector<std::string> split_values(std::string_view text);

/// What is compared: an arm, with a value of each varied key but the seed.
struct Setting {
  std::string name;
  std::string arm;   // its short name; "" without a run file
  std::string file;  // as it was typed
  Choices choices;
};

/// One run.
struct Cell {
  size_t setting = 0;
  size_t trial = 0;
  std::string name;  // fit for a folder; it does not depend on the other values of a key
  Choices choices;   // of all keys, the seed included
  std::vector<std::string> arguments;  // of `train`

  /// Reads its run files, as they are now.
  config::Settings settings() const;
};

struct GridOptions {
  std::vector<std::string> arguments;  // run files, each of which is an arm, and overrides
  std::vector<std::string> common;     // run files beneath every arm
  std::vector<std::string> varied;     // KEY=V1,V2
  std::vector<std::string> tuned;
  std::vector<std::string> baseline;  // each narrows the settings down; the first that is left wins
};

struct Grid {
  std::vector<Setting> settings;
  std::vector<Axis> tuned;
  std::vector<Choices> trials;  // the product of `tuned`, so at least one
  std::vector<Cell> cells;      // all of one seed before the next
  size_t baseline = 0;
};

/// Reads no run file. Bad options are an InputError.
Grid make_grid(const GridOptions& options);

/// A run for each combination of the KEY=V1,V2 that `flag` gave, with all `arguments` beneath.
std::vector<Cell> make_mixes(const std::vector<std::string>& arguments, const std::string& flag,
                             const std::vector<std::string>& axes);

/// By key.
Json values_of(const Choices& choices);
/// "a=1 b=2".
std::string label_of(const Choices& choices);

}  // namespace ingot::sweep
