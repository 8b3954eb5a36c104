#include "data/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/console.h"
#include "base/error.h"
#include "data/built_in.h"
#include "data/paths.h"
#include "data/windows.h"

namespace ingot::data {
namespace {

/// Also pins the place.
hub::Listing list_remote(Place& place, const hub::Remote& remote, Json& pins) {
  const std::string given = place.split ? place.address : hub::redacted(place.address);
  place.address = pins.value(given, place.address);
  auto listing = place.split
                     ? remote.list(hub::DatasetName{place.address, place.config, *place.split})
                     : remote.list(place.address);
  const auto name = place.address.substr(0, place.address.find('@'));
  place.address = place.split ? fmt::format("{}@{}", name, listing.revision) : listing.pinned;
  if (!listing.revision.empty()) pins[given] = place.address;
  std::ranges::sort(listing.files, {}, &hub::RemoteFile::name);
  return listing;
}

void require_one_kind(const std::vector<InputFile>& files, const std::string& key) {
  for (const auto is_kind : {names_token_file, names_shard}) {
    const auto tokens = std::ranges::find_if(files, is_kind, &InputFile::name);
    const auto other = std::ranges::find_if_not(files, is_kind, &InputFile::name);
    if (tokens == files.end() || other == files.end()) continue;
    const fs::path path = tokens->name();
    throw InputError({
        .key = key,
        .cause = fmt::format("{} holds token ids and {} is of another kind, and one source cannot "
                             "mix the two",
                             tokens->name(), other->name()),
        .fix = fmt::format("pick one kind with a glob, such as {}/*{}, or give each kind its own "
                           "{{path, weight}}",
                           path.parent_path().string(), path.extension().string()),
    });
  }
}

/// A source that names any field of its own is not read by the run's two columns, nor as chats
/// if it names only its text.
DataConfig with_fields(DataConfig config, const OwnFields& own) {
  if (own != OwnFields()) {
    config.text_field = own.text_field.value_or(config.text_field);
    if (own.messages_field || own.text_field) config.messages_field = own.messages_field;
    config.prompt_field = own.prompt_field;
    config.response_field = own.response_field;
  }
  if (config.prompt_field.has_value() == config.response_field.has_value()) return config;
  throw InputError({.key = config.prompt_field ? "data.prompt_field" : "data.response_field",
                    .cause = "a chat of two columns needs the names of both",
                    .fix = "set prompt_field and response_field together"});
}

std::vector<SourceFiles> list(Sources& sources, const DataConfig& config, bool trains,
                              const hub::Remote& remote, Json& pins) {
  std::vector<SourceFiles> listed;
  for (auto& [places, weight, fields] : sources.items) {
    std::vector<InputFile> files;
    for (Place& place : places) {
      if (place.split || hub::is_remote(place.address)) {
        for (auto& file : list_remote(place, remote, pins).files) {
          files.emplace_back(std::move(file), remote);
        }
      } else if (names_built_in(place.address)) {
        files.emplace_back(place.address + ".jsonl", built_in_rows(place.address));
      } else {
        for (auto& path : expand_paths(place.address, trains ? "train" : "")) {
          files.emplace_back(std::move(path));
        }
      }
    }
    require_one_kind(files, trains ? "data.train" : "data.valid");
    listed.push_back({std::move(files), weight, with_fields(config, fields)});
  }
  return listed;
}

/// A folder or a glob easily takes in the validation file too. A source that is nothing else is
/// left alone, since that can only be meant.
void leave_out(const SourceFiles& valid, SourceFiles& train) {
  std::set<std::string> names;
  for (const InputFile& file : valid.files) names.insert(file.name());
  const auto validates = [&](const InputFile& file) { return names.contains(file.name()); };
  const auto first = std::ranges::find_if(train.files, validates);
  if (first == train.files.end() || std::ranges::all_of(train.files, validates)) return;
  console::warn(
      fmt::format("data.train leaves out the files of data.valid, such as {}", first->name()));
  std::erase_if(train.files, validates);
}

}  // namespace

Catalog::Catalog(DataConfig given, Json pins) : config(std::move(given)), pins(std::move(pins)) {
  const hub::Remote remote({hub::default_cache_folder() / "downloads", config.cache_bytes()},
                           config.retry_seconds);
  if (config.train) train = list(*config.train, config, /*trains=*/true, remote, this->pins);
  valid = list(config.valid.paths, config, /*trains=*/false, remote, this->pins);
  for (const SourceFiles& held_out : valid) {
    for (SourceFiles& source : train) leave_out(held_out, source);
  }
}

bool Catalog::holds_text() const {
  const auto is_text = [](const SourceFiles& source) {
    return !names_token_file(source.files.front().name()) &&
           content_of(source.files, source.config) != Content::kTokens;
  };
  return std::ranges::any_of(train, is_text) || std::ranges::any_of(valid, is_text);
}

std::optional<fs::path> Catalog::prepared_tokenizer() const {
  for (const auto& source : train) {
    const InputFile& file = source.files.front();
    auto folder = absolute_path(file.name()).parent_path();
    if (!file.is_remote() && names_shard(file.name()) && text::has_tokenizer(folder)) return folder;
  }
  return std::nullopt;
}

}  // namespace ingot::data
