#include "hub/dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "hub/glob.h"

namespace ingot::hub {
namespace {

using Files = Repository::Files;

struct Config {
  std::string name = "default";
  bool is_default = false;
  std::string folder;
  std::map<std::string, std::vector<std::string>> globs;  // by split; none if file names decide
};

/// The YAML between the two lines of --- that a card opens with.
std::string front_matter(std::string_view card) {
  std::istringstream lines{std::string(card.substr(card.starts_with("\xEF\xBB\xBF") ? 3 : 0))};
  std::string line;
  if (!std::getline(lines >> std::ws, line) || !line.starts_with("---")) return "";
  std::string matter;
  while (std::getline(lines, line)) {
    if (line.starts_with("---")) return matter;
    matter += line + '\n';
  }
  return "";
}

std::vector<std::string> one_or_many(const YAML::Node& node) {
  return node.IsScalar() ? std::vector{node.Scalar()} : node.as<std::vector<std::string>>();
}

Config config_of(const YAML::Node& node) {
  Config config{.name = node["config_name"].as<std::string>(),
                .is_default = node["default"].as<bool>(false),
                .folder = node["data_dir"].as<std::string>("")};
  const auto files = node["data_files"];
  if (!files || files.IsNull()) return config;
  if (files.IsSequence() && files.size() > 0 && files[0].IsMap()) {
    for (const auto& split : files) {
      config.globs[split["split"].as<std::string>()] = one_or_many(split["path"]);
    }
  } else {
    config.globs["train"] = one_or_many(files);
  }
  return config;
}

std::vector<Config> configs_of(std::string_view card, const std::string& place) {
  std::vector<Config> configs;
  try {
    const auto matter = YAML::Load(front_matter(card));
    if (matter.IsMap() && matter["configs"]) {
      for (const auto& node : matter["configs"]) configs.push_back(config_of(node));
    }
  } catch (const YAML::Exception& error) {
    throw InputError({
        .place = place,
        .cause = fmt::format("the configs in its README.md cannot be read ({})", error.msg),
        .fix = "name the files: hf://datasets/OWNER/NAME/GLOB",
    });
  }
  if (configs.empty()) configs.emplace_back();
  return configs;
}

/// Says that `wanted` is not one of the `names` of a config or split.
[[noreturn]] void refuse_choice(const std::string& place, std::string_view what,
                                const std::optional<std::string>& wanted,
                                std::span<const std::string> names) {
  constexpr size_t kMostShown = 20;
  const auto nearest = wanted ? nearest_word(*wanted, names) : "";
  throw InputError({
      .place = place,
      .cause = wanted ? fmt::format("the dataset has no {} {}", what, *wanted)
                      : fmt::format("the dataset has no default {}", what),
      .fix = fmt::format("set `{}` to one of {}{}{}", what,
                         fmt::join(names.first(std::min(names.size(), kMostShown)), ", "),
                         names.size() > kMostShown ? ", …" : "",
                         nearest.empty() ? "" : fmt::format("; {} is nearest", nearest)),
  });
}

Config chosen_config(const std::vector<Config>& configs, const std::optional<std::string>& wanted,
                     const std::string& place) {
  std::vector<std::string> names;
  for (const auto& config : configs) {
    const bool is_default = config.is_default || config.name == "default" || configs.size() == 1;
    if (wanted ? config.name == *wanted : is_default) return config;
    names.push_back(config.name);
  }
  refuse_choice(place, "config", wanted, names);
}

/// The splits that a name mentions as a word of its own, as in "my_train-01".
std::vector<std::string> splits_in_name(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, const char*>, 10> kWords{{
      {"train", "train"},
      {"training", "train"},
      {"validation", "validation"},
      {"valid", "validation"},
      {"dev", "validation"},
      {"val", "validation"},
      {"test", "test"},
      {"testing", "test"},
      {"eval", "test"},
      {"evaluation", "test"},
  }};
  std::vector<std::string> splits;
  for (size_t at = 0; at < name.size(); ++at) {
    const auto word = name.substr(at, name.find_first_of("-._ /0123456789", at) - at);
    for (const auto& [known, split] : kWords) {
      if (word == known) splits.emplace_back(split);
    }
    at += word.size();
  }
  return splits;
}

/// The conventions of the `datasets` library. The first that any file follows decides.
std::map<std::string, Files> splits_by_name(const Files& files, const std::string& folder) {
  using Rule = std::vector<std::string> (*)(const fs::path&);
  constexpr std::array<Rule, 4> kRules{
      [](const fs::path& path) -> std::vector<std::string> {
        if (!glob_matches("data/*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9]*", path)) return {};
        const auto name = path.filename().string();
        return {name.substr(0, name.rfind('-', name.find("-of-") - 1))};
      },
      [](const fs::path& path) { return splits_in_name(path.parent_path()); },
      [](const fs::path& path) { return splits_in_name(path.filename()); },
      [](const fs::path&) { return std::vector<std::string>{"train"}; },
  };
  std::map<std::string, Files> splits;
  for (const auto rule : kRules) {
    for (const auto& file : files) {
      if (data_suffix(file.first).empty()) continue;
      const auto path = (fs::path("/") / file.first).lexically_relative(fs::path("/") / folder);
      for (const auto& split : rule(path)) splits[split].insert(file);
    }
    if (!splits.empty()) break;
  }
  return splits;
}

/// A dataset is read in one format, though its repository may hold the same rows in several.
Files in_commonest_format(Files files) {
  const auto format_of = [](const auto& file) {
    const auto suffix = data_suffix(file.first);
    return suffix.find("json") == suffix.npos ? suffix : ".json";
  };
  std::map<std::string, int64_t> counts;
  for (const auto& file : files) ++counts[format_of(file)];
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& count) {
    return std::tuple(count.second, count.first == ".parquet", count.first == ".json");
  });
  std::erase_if(files, [&](const auto& file) { return format_of(file) != commonest->first; });
  return files;
}

template <class Value>
const Value& chosen_split(const std::map<std::string, Value>& splits, const std::string& wanted,
                          const std::string& place) {
  if (const auto found = splits.find(wanted); found != splits.end()) return found->second;
  if (splits.empty()) {
    throw InputError({
        .place = place,
        .cause = "the repository holds no files of data, and ingot runs no loading script",
        .fix = "name the hub's conversion: hf://datasets/OWNER/NAME@~parquet/CONFIG/SPLIT",
    });
  }
  std::vector<std::string> names;
  for (const auto& [name, value] : splits) names.push_back(name);
  refuse_choice(place, "split", wanted, names);
}

}  // namespace

Files split_files(Repository& repository, const DatasetName& dataset, std::string_view card) {
  const auto& place = repository.place();
  const auto config = chosen_config(configs_of(card, place), dataset.config, place);
  if (config.globs.empty()) {
    const auto splits = splits_by_name(matching_files(repository, config.folder), config.folder);
    return in_commonest_format(chosen_split(splits, dataset.split, place));
  }
  Files files;
  for (const auto& glob : chosen_split(config.globs, dataset.split, place)) {
    files.merge(matching_files(repository, config.folder + '/' + glob));
  }
  return in_commonest_format(std::move(files));
}

}  // namespace ingot::hub
