#include "data/places.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "data/built_in.h"
#include "hub/remote.h"

namespace ingot::data {

void OwnFields::describe(config::Keys& key) {
  key("text_field", text_field, "");
  key("messages_field", messages_field, "");
  key("prompt_field", prompt_field, "");
  key("response_field", response_field, "");
}

Sources Sources::of(const std::vector<std::string>& addresses) {
  SourcePlaces source;
  for (const auto& address : addresses) source.places.push_back({address});
  return {{source}};
}

std::string short_name(const Sources& sources) {
  const std::string& address = sources.items.at(0).places.at(0).address;
  if (names_built_in(address)) return address.substr(kBuiltInPrefix.size());
  const fs::path path =
      hub::is_remote(address) ? fs::path(hub::redacted(address)) : absolute_path(address);
  std::string name = path.stem().string();
  name.resize(std::min(name.find('@'), name.size()));
  std::erase_if(name, [](char letter) {
    return std::string_view("*?[]").find(letter) != std::string_view::npos;
  });
  return name;
}

}  // namespace ingot::data

namespace ingot::config {
namespace {

using data::Place;
using data::SourcePlaces;

/// An item of a mixture, or a hub dataset.
struct Entry {
  std::optional<data::Sources> path;
  std::optional<std::string> dataset;
  std::optional<std::string> config;
  std::optional<std::string> split;
  double weight = 1;
  data::OwnFields fields;

  void describe(Keys& key) {
    key("path", path, "");
    key("dataset", dataset, "");
    key("config", config, "");
    key("split", split, "");
    key("weight", weight, "").above(0).at_most(1e18);
    fields.describe(key);
  }
};

SourcePlaces read_item(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kMap) {
    if (hub::is_remote(value.text) || data::names_built_in(value.text)) return {{{value.text}}};
    return {{{Codec<fs::path>::read(value, key).string()}}};
  }
  const auto entry = Codec<Entry>::read(value, key);
  if (entry.dataset && !entry.path) {
    return {{{*entry.dataset, entry.split.value_or("train"), entry.config}},
            entry.weight,
            entry.fields};
  }
  if (entry.path && entry.path->items.size() == 1 &&
      entry.path->items.front().fields == data::OwnFields() &&
      !(entry.dataset || entry.config || entry.split)) {
    return {entry.path->items.front().places, entry.weight, entry.fields};
  }
  throw InputError({
      .place = value.origin.place,
      .key = key,
      .cause = "an entry needs either one `path`, or a `dataset` with its `config` and `split`",
      .fix = "write {path: books/, weight: 2} or {dataset: OWNER/NAME, split: train}",
  });
}

Value write_place(const Place& place) {
  if (data::names_built_in(place.address) && !place.split) return Value::string(place.address);
  if (!place.split) {
    return hub::is_remote(place.address) ? Value::string(hub::redacted(place.address))
                                         : Codec<fs::path>::write(place.address);
  }
  auto entry = Value::map();
  entry["dataset"] = Value::string(place.address);
  if (place.config) entry["config"] = Value::string(*place.config);
  entry["split"] = Value::string(*place.split);
  return entry;
}

Value write_places(const std::vector<Place>& places) {
  if (places.size() == 1) return write_place(places.front());
  auto list = Value::list({});
  for (const auto& place : places) list.items.push_back(write_place(place));
  return list;
}

}  // namespace

std::string Codec<data::Sources>::type() {
  return "a path, a URL, {dataset, config, split}, or a list of those or of {path, weight}";
}

data::Sources Codec<data::Sources>::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kList) return {{read_item(value, key)}};
  if (value.items.empty()) throw WrongType{&value};
  data::Sources sources;
  for (const auto& item : value.items) {
    sources.items.push_back(read_item(item, fmt::format("{}.{}", key, sources.items.size())));
  }
  const auto is_share = [](const Value& item) {
    return item.find("path") != nullptr || item.find("weight") != nullptr;
  };
  const auto has_fields = [](const SourcePlaces& item) { return item.fields != data::OwnFields(); };
  if (std::ranges::any_of(value.items, is_share) ||
      std::ranges::any_of(sources.items, has_fields)) {
    return sources;
  }
  SourcePlaces joined;
  for (const auto& item : sources.items) joined.places.push_back(item.places.front());
  return {{joined}};
}

Value Codec<data::Sources>::write(const data::Sources& sources) {
  if (sources.items.size() == 1 && sources.items.front().fields == data::OwnFields()) {
    return write_places(sources.items.front().places);
  }
  auto list = Value::list({});
  for (auto [places, weight, fields] : sources.items) {
    Value& entry = list.items.emplace_back(Value::map());
    entry["path"] = write_places(places);
    entry["weight"] = Codec<double>::write(weight);
    for (const auto& key : Keys::of(fields).list()) {
      if (key.write().kind != Value::Kind::kNull) entry[key.name] = key.write();
    }
  }
  return list;
}

std::string Codec<data::Validation>::type() {
  return "what data.train takes, a fraction below 1, auto or null";
}

data::Validation Codec<data::Validation>::read(const Value& value, const std::string& key) {
  using Kind = data::Validation::Kind;
  if (value.is("auto")) return {.kind = Kind::kAuto};
  if (value.kind == Value::Kind::kNull) return {.kind = Kind::kNone};
  if (value.is("true") || value.is("false")) throw WrongType{&value};
  if (const auto fraction = as_number(value)) {
    if (*fraction < 0 || *fraction >= 1) throw WrongType{&value};
    return {.kind = *fraction == 0 ? Kind::kNone : Kind::kFraction, .fraction = *fraction};
  }
  return {.kind = Kind::kPaths, .paths = Codec<data::Sources>::read(value, key)};
}

Value Codec<data::Validation>::write(const data::Validation& validation) {
  using Kind = data::Validation::Kind;
  if (validation.kind == Kind::kAuto) return Value::plain("auto");
  if (validation.kind == Kind::kFraction) return Codec<double>::write(validation.fraction);
  if (validation.kind == Kind::kPaths) return Codec<data::Sources>::write(validation.paths);
  return {};
}

}  // namespace ingot::config
