#include "sweep/grid.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <set>

#include "base/checksum.h"
#include "config/recipes.h"
#include "config/types.h"
#include "hub/address.h"

namespace ingot::sweep {
namespace {

constexpr size_t kMostRuns = 10'000;
constexpr std::string_view kSeed = "seed";

Choice read_choice(const std::string& key, const std::string& text) {
  config::Settings parsed;
  try {
    parsed.add_override("value=" + text);
  } catch (const InputError& error) {
    Problem problem = error.problem();
    problem.key = key;
    throw InputError(std::move(problem));
  }
  const config::Value& value = *parsed.root().find("value");
  return {key, text, config::to_json(value), config::as_number(value)};
}

/// Where the value at the start of `text` ends.
size_t value_length(std::string_view text) {
  if (text.find_first_of("[{\"'") != 0) return std::min(text.find(','), text.size());
  int depth = 0;
  char quote = 0;
  char before = ',';
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0) {
      const bool escapes = quote == '"' ? letter == '\\' : text.substr(at).starts_with("''");
      if (escapes) {
        ++at;
      } else if (letter == quote) {
        quote = 0;
      }
    } else if (letter == '"' || letter == '\'') {
      if (std::string_view("[{,:").find(before) != std::string_view::npos) quote = letter;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == ',' && depth <= 0) {
      return at;
    }
    if (letter != ' ') before = letter;
  }
  return text.size();
}

Axis read_axis(const std::string& flag, const std::string& text, std::set<std::string>& keys) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || text.find('/') < equals) {
    throw InputError({.place = flag,
                      .cause = fmt::format("{:?} is not a key with values", text),
                      .fix = fmt::format("write {} optim.lr=1e-3,3e-3", flag)});
  }
  const std::string key = text.substr(0, equals);
  const auto refuse = [&](std::string cause, std::string fix) {
    throw InputError({flag, key, std::move(cause), std::move(fix)});
  };
  if (key == "out") refuse("each run's folder is chosen for it", "leave this key out");
  if (!keys.insert(key).second) refuse("it is given twice", "list all its values in one place");
  Axis axis;
  for (const auto& value : split_values(text.substr(equals + 1))) {
    if (value.empty()) {
      refuse("one of its values is empty", "remove the stray comma; for no value, write null");
    }
    if (std::ranges::any_of(axis, [&](const Choice& other) { return other.is(value); })) {
      refuse(fmt::format("the value {} is given twice", value), "give each value once");
    }
    axis.push_back(read_choice(key, value));
  }
  return axis;
}

std::vector<Axis> read_axes(const std::string& flag, const std::vector<std::string>& texts,
                            std::set<std::string>& keys) {
  std::vector<Axis> axes;
  axes.reserve(texts.size());
  for (const auto& text : texts) axes.push_back(read_axis(flag, text, keys));
  return axes;
}

void require_few_runs(const std::string& flag, size_t arms, const std::vector<Axis>& axes,
                      const std::vector<Axis>& more = {}) {
  auto runs = static_cast<double>(arms);
  for (const auto* list : {&axes, &more}) {
    for (const Axis& axis : *list) runs *= static_cast<double>(axis.size());
  }
  if (runs <= kMostRuns) return;
  throw InputError({.place = flag,
                    .cause = fmt::format("the grid would have {:.0f} runs", runs),
                    .fix = fmt::format("keep it to {}", kMostRuns)});
}

/// The last axis changes fastest.
std::vector<Choices> product(const std::vector<Axis>& axes) {
  std::vector<Choices> all(1);
  for (const Axis& axis : axes) {
    std::vector<Choices> longer;
    for (const Choices& start : all) {
      for (const Choice& choice : axis) longer.emplace_back(start).push_back(choice);
    }
    all = std::move(longer);
  }
  return all;
}

/// A name that had to be changed ends in a hash of the original, so it stays distinct.
std::string folder_name(const std::string& arm, const Choices& choices) {
  constexpr size_t kLongestValue = 32;
  constexpr size_t kLongestName = 120;
  // Those of the sweep's own files, and of what is half written.
  constexpr std::array<std::string_view, 5> kTakenEndings{".log", ".json", ".csv", ".html",
                                                          StagedFolder::kSuffix};
  std::vector<std::string> exact;
  std::vector<std::string> parts;
  const auto add = [&](const std::string& prefix, const std::string& text) {
    exact.push_back(prefix + text);
    // The end of a path tells the most.
    auto& part = parts.emplace_back(
        prefix + text.substr(text.size() - std::min(text.size(), kLongestValue)));
    for (char& letter : part) {
      const auto byte = static_cast<unsigned char>(letter);
      const bool is_mark = std::string_view("._+=-").find(letter) != std::string_view::npos;
      if (byte > 127 || (std::isalnum(byte) == 0 && !is_mark)) letter = '_';
    }
  };
  if (!arm.empty()) add("", arm);
  for (const Choice& choice : choices) add(choice.key + "=", choice.shown());
  if (parts.empty()) return "run";
  auto name = fmt::format("{}", fmt::join(parts, ",")).substr(0, kLongestName);
  if (name.front() == '.' || name.front() == '-') name.front() = '_';
  const auto original = fmt::format("{}", fmt::join(exact, ","));
  const auto ends_it = [&](std::string_view ending) { return name.ends_with(ending); };
  if (name == original && parts == exact && std::ranges::none_of(kTakenEndings, ends_it))
    return name;
  return name + "-" + checksum(original).substr(0, 8);
}

Cell make_cell(const std::string& arm, Choices choices, std::vector<std::string> arguments) {
  for (const Choice& choice : choices) arguments.push_back(choice.key + "=" + choice.text);
  auto name = folder_name(arm, choices);
  return {
      .name = std::move(name), .choices = std::move(choices), .arguments = std::move(arguments)};
}

bool same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return one == other || fs::equivalent(one, other, missing);
}

/// Without a run file, there is one arm with no name.
std::vector<Setting> read_arms(const std::vector<std::string>& arguments) {
  std::vector<Setting> arms;
  for (const auto& word : arguments) {
    if (word.starts_with("out=") && config::is_override(word)) {
      throw InputError({.place = "command line",
                        .key = "out",
                        .cause = "each run's folder is chosen for it",
                        .fix = "name the sweep's folder with --out"});
    }
    if (config::is_override(word)) continue;
    if (std::ranges::any_of(arms, [&](const Setting& arm) { return same_file(arm.file, word); })) {
      throw InputError({.place = word,
                        .cause = "it is named twice, and each run file is an arm",
                        .fix = "name it once; a file that all arms share goes after --common"});
    }
    arms.push_back({.file = word});
  }
  for (Setting& arm : arms) {
    const auto is_namesake = [&](const Setting& any) {
      return config::run_file_name(any.file) == config::run_file_name(arm.file);
    };
    arm.arm =
        std::ranges::count_if(arms, is_namesake) > 1 ? arm.file : config::run_file_name(arm.file);
  }
  if (arms.empty()) arms.emplace_back();
  return arms;
}

std::vector<Setting> make_settings(const std::vector<Setting>& arms,
                                   const std::vector<Axis>& axes) {
  std::vector<Setting> settings;
  for (const Setting& arm : arms) {
    for (const Choices& choices : product(axes)) {
      Setting& setting = settings.emplace_back(arm);
      setting.choices = choices;
      if (choices.empty()) {
        setting.name = arm.arm.empty() ? "run" : arm.arm;
      } else {
        setting.name = (arms.size() > 1 ? arm.arm + " " : "") + label_of(choices);
      }
    }
  }
  return settings;
}

/// `word` is the setting's name, its arm, KEY=VALUE, a value alone, or several with commas between.
bool describes(const std::string& word, const Setting& setting) {
  if (word.empty()) return false;
  if (word == setting.name || word == setting.arm || same_file(word, setting.file)) return true;
  for (const Choice& choice : setting.choices) {
    const auto prefix = choice.key + "=";
    if (choice.is(word.starts_with(prefix) ? word.substr(prefix.size()) : word)) return true;
  }
  for (size_t at = word.find(','); at != std::string::npos; at = word.find(',', at + 1)) {
    const auto first = word.substr(0, at);
    if (describes(first, setting)) return describes(word.substr(at + 1), setting);
  }
  return false;
}

size_t find_baseline(const std::vector<Setting>& settings, const std::vector<std::string>& words) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> names;
  for (size_t index = 0; index < settings.size(); ++index) {
    const auto fits = [&](const std::string& word) { return describes(word, settings[index]); };
    if (std::ranges::all_of(words, fits)) return index;
    if (index < kMostListed) names.push_back(fmt::format("{:?}", settings[index].name));
  }
  throw InputError(
      {.place = "--baseline",
       .cause = fmt::format("{:?} is none of the settings", fmt::to_string(fmt::join(words, ","))),
       .fix = fmt::format("name a run file that is among the arms, or KEY=VALUE of a varied key "
                          "other than the seed, such as {}",
                          config::alternatives(names))});
}

}  // namespace

bool Choice::is(const std::string& other) const {
  try {
    const Choice read = read_choice(key, other);
    return !other.empty() && (number ? number == read.number : value == read.value);
  } catch (const InputError&) {
    return false;
  }
}

std::string Choice::shown() const { return hub::with_urls_redacted(text); }

std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> values;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    const auto value = text.substr(0, value_length(text));
    values.emplace_back(value.substr(0, value.find_last_not_of(' ') + 1));
    if (value.size() == text.size()) return values;
    text.remove_prefix(value.size() + 1);
  }
}

config::Settings Cell::settings() const {
  config::Settings layered;
  layered.add_arguments(arguments);
  return layered;
}

Grid make_grid(const GridOptions& options) {
  std::set<std::string> keys;
  auto varied = read_axes("--vary", options.varied, keys);
  Grid grid{.tuned = read_axes("--tune", options.tuned, keys)};
  const auto arms = read_arms(options.arguments);
  require_few_runs("--vary", arms.size(), varied, grid.tuned);
  const auto is_seeds = [](const Axis& axis) { return axis.front().key == kSeed; };
  if (std::ranges::any_of(grid.tuned, is_seeds)) {
    throw InputError({.place = "--tune",
                      .key = std::string(kSeed),
                      .cause = "the best seed is only the luckiest",
                      .fix = "give the seeds to --vary"});
  }
  std::vector<Axis> seeds;
  std::ranges::copy_if(varied, std::back_inserter(seeds), is_seeds);
  std::erase_if(varied, is_seeds);

  grid.settings = make_settings(arms, varied);
  grid.trials = product(grid.tuned);
  grid.baseline = find_baseline(grid.settings, options.baseline);
  for (const Choices& seed : product(seeds)) {
    for (size_t index = 0; index < grid.settings.size(); ++index) {
      const Setting& setting = grid.settings[index];
      auto arguments = options.common;
      std::ranges::copy_if(options.arguments, std::back_inserter(arguments),
                           [&](const std::string& word) {
                             return word == setting.file || config::is_override(word);
                           });
      for (size_t trial = 0; trial < grid.trials.size(); ++trial) {
        Choices choices = setting.choices;
        choices.insert(choices.end(), grid.trials[trial].begin(), grid.trials[trial].end());
        choices.insert(choices.end(), seed.begin(), seed.end());
        Cell& cell = grid.cells.emplace_back(
            make_cell(arms.size() > 1 ? setting.arm : "", std::move(choices), arguments));
        cell.setting = index;
        cell.trial = trial;
      }
    }
  }
  return grid;
}

std::vector<Cell> make_mixes(const std::vector<std::string>& arguments, const std::string& flag,
                             const std::vector<std::string>& axes) {
  std::set<std::string> keys;
  const auto read = read_axes(flag, axes, keys);
  require_few_runs(flag, 1, read);
  std::vector<Cell> cells;
  for (const Choices& choices : product(read)) cells.push_back(make_cell("", choices, arguments));
  return cells;
}

Json values_of(const Choices& choices) {
  Json values = Json::object();
  for (const Choice& choice : choices) {
    values[choice.key] = choice.shown() == choice.text ? choice.value : Json(choice.shown());
  }
  return values;
}

std::string label_of(const Choices& choices) {
  std::string label;
  for (const Choice& choice : choices) {
    label += fmt::format("{}{}={}", label.empty() ? "" : " ", choice.key, choice.shown());
  }
  return label;
}

}  // namespace ingot::sweep
