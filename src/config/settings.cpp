#include "config/settings.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/unicode.h"
#include "config/recipes.h"
#include "config/types.h"

namespace ingot::config {
namespace {

constexpr std::string_view kCommandLine = "command line";
constexpr const char* kExtends = "extends";

/// Aliases can make a short file describe an endless or enormous value.
constexpr int kDeepest = 32;
constexpr int64_t kMostValues = 1'000'000;

/// Turns the nodes of one file or override into values that know their origin.
class Converter {
 public:
  Converter(fs::path file, int64_t& count) : file_(std::move(file)), count_(count) {}

  std::string place(const YAML::Mark& mark) const {
    if (file_.empty()) return std::string(kCommandLine);
    return fmt::format("{}:{}", file_.string(), mark.line + 1);
  }

  Value convert(const YAML::Node& node, const YAML::Mark& mark, int depth = 0) {
    Value value{.origin = {place(mark), file_.parent_path(), ++count_}};
    if (depth > kDeepest || count_ > kMostValues) {
      throw InputError({.place = value.origin.place,
                        .cause = "the value is nested too deeply or is too large",
                        .fix = "remove any alias that contains itself"});
    }
    if (node.IsScalar()) {
      value.kind = Value::Kind::kScalar;
      value.text = node.Scalar();
      value.quoted = node.Tag() == "!" || node.Tag().ends_with(":str");
    } else if (node.IsSequence()) {
      value.kind = Value::Kind::kList;
      for (const auto& item : node) value.items.push_back(convert(item, item.Mark(), depth + 1));
    } else if (node.IsMap()) {
      value.kind = Value::Kind::kMap;
      for (const auto& entry : node) {
        const auto name = entry.first.Scalar();
        auto item = convert(entry.second, entry.first.Mark(), depth + 1);
        if (std::ranges::count(value.names, name) > 0) {
          throw InputError({.place = item.origin.place,
                            .cause = fmt::format("{} is set a second time", name),
                            .fix = "keep one, or join the two sections"});
        }
        value[name] = std::move(item);
      }
    }
    return value;
  }

 private:
  fs::path file_;
  int64_t& count_;
};

/// Follows a dotted path from `at`, adding what is missing.
Value& reach(Value& root, std::string_view path, const Origin& origin) {
  Value* at = &root;
  for (const auto& part : split_path(path)) {
    size_t index = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), index);
    if (error != std::errc() || end != part.data() + part.size()) {
      at = &(*at)[part];
    } else {
      if (at->kind != Value::Kind::kList) *at = {.kind = Value::Kind::kList, .origin = origin};
      if (index > at->items.size()) {
        throw InputError({
            .place = origin.place,
            .key = std::string(path),
            .cause = fmt::format("{} items of this list have been given, so there is no item {}",
                                 at->items.size(), index),
            .fix =
                fmt::format("give the whole list, as [a, b]; items count from 0, and {} adds one",
                            at->items.size()),
        });
      }
      at = index == at->items.size() ? &at->items.emplace_back() : &at->items[index];
    }
    if (at->origin.place.empty()) at->origin = origin;
  }
  return *at;
}

void merge(Value& base, const Value& layer, int depth) {
  // An empty `train:` sets nothing; further down, null is a value.
  if (depth < 2 && layer.kind == Value::Kind::kNull && base.kind == Value::Kind::kMap) return;
  if (layer.kind != Value::Kind::kMap) {
    base = layer;
    return;
  }
  if (base.kind != Value::Kind::kMap) base = {.kind = Value::Kind::kMap, .origin = layer.origin};
  for (size_t index = 0; index < layer.items.size(); ++index) {
    const auto& name = layer.names[index];
    merge(reach(base, name, layer.items[index].origin), layer.items[index],
          depth + static_cast<int>(split_path(name).size()));
  }
}

/// Only quotes and brackets are syntax in an override. Any other text stands for itself, so that
/// a path may hold `#`, `*` or `: `.
YAML::Node parse_override(const std::string& text) {
  if (text.starts_with('[') || text.starts_with('{') || text.starts_with('"') ||
      text.starts_with('\'') || text.empty() || text == "null" || text == "~") {
    // Alone, a value would end at its closing bracket, and whatever follows would be dropped.
    return YAML::Load("value: " + text)["value"];
  }
  return YAML::Node(text);
}

}  // namespace

bool is_override(const std::string& argument) {
  std::error_code ignored;
  return argument.find('=') < argument.find('/') && !fs::is_regular_file(argument, ignored);
}

void Settings::add_arguments(const std::vector<std::string>& arguments) {
  for (const auto& argument : arguments) {
    if (is_override(argument)) {
      add_override(argument);
    } else {
      add_file(argument);
    }
  }
}

struct Settings::RunFile {
  fs::path name;
  const Recipe* recipe = nullptr;
  const RunFile* extended_by = nullptr;

  /// The file at `path` if there is one, or else the recipe that `word` names.
  static RunFile find(const fs::path& path, const std::string& word, Problem where) {
    std::error_code ignored;
    const bool exists = fs::exists(fs::symlink_status(path, ignored));
    if (exists && !fs::is_directory(path, ignored)) return {path};
    if (const Recipe* recipe = find_recipe(word)) return {word, recipe};
    const bool is_path = word.find_first_of("./") != std::string::npos;
    // Reading it will say what is wrong.
    if (exists || (is_path && nearest_recipe(word).empty())) return {path};
    where.cause = where.key.empty() ? "no such file or recipe" : "no such file or recipe: " + word;
    where.fix = fix_for_unknown_recipe(word);
    throw InputError(std::move(where));
  }

  /// The file or recipe that an item of this one's `extends` names. A recipe extends only recipes.
  RunFile base(const Value& item) const {
    Problem where{.place = item.origin.place, .key = kExtends};
    if (item.kind != Value::Kind::kScalar || item.text.empty()) {
      where.cause = fmt::format("{:.200} is not a file or a recipe", to_inline_yaml(item));
      where.fix = "give a path or a name, or a list of those";
      throw InputError(std::move(where));
    }
    RunFile found = find(recipe != nullptr ? fs::path() : Codec<fs::path>::read(item, kExtends),
                         item.text, where);
    found.extended_by = this;
    for (const RunFile* later = this; later != nullptr; later = later->extended_by) {
      std::error_code ignored;
      if (later->recipe != found.recipe ||
          (found.recipe == nullptr && !fs::equivalent(later->name, found.name, ignored)))
        continue;
      where.cause = fmt::format("{} would extend itself", item.text);
      where.fix = "remove it here, or rename the file";
      throw InputError(std::move(where));
    }
    return found;
  }
};

void Settings::add_file(const fs::path& file) {
  add(RunFile::find(file, file.string(), {.place = file.string()}));
}

void Settings::add(const RunFile& file) {
  const auto hint =
      std::string("if this is data, put data.train= or --data before it, and quote a glob");
  Converter converter(file.name, count_);
  auto text = file.recipe != nullptr ? std::string(file.recipe->text) : read_text_file(file.name);
  std::ranges::replace(text, '\r', '\n');  // YAML ends a line at a lone CR too
  try {
    for (auto& document : YAML::LoadAll(text)) {
      if (!document.IsMap() && !document.IsNull()) {
        throw InputError({.place = file.name.string(),
                          .cause = "this is not a run file, which is a YAML map of keys",
                          .fix = "write lines such as `seed: 1`; " + hint});
      }
      if (const auto node = std::as_const(document)[kExtends]) {
        const Value bases = converter.convert(node, node.Mark());
        for (const Value& item :
             bases.kind == Value::Kind::kList ? bases.items : std::vector{bases})
          add(file.base(item));
        document.remove(kExtends);
      }
      merge(root_, converter.convert(document, document.Mark()), 0);
    }
  } catch (const YAML::Exception& error) {
    const bool is_yaml = file.name.extension() == ".yaml" || file.name.extension() == ".yml";
    throw InputError({
        .place = converter.place(error.mark),
        .cause = fmt::format("not valid YAML: {}", error.msg),
        .fix = is_yaml ? "indent with spaces, close brackets, and quote text that holds `: ` or `?`"
                       : hint,
    });
  }
}

void Settings::add_override(std::string_view assignment) {
  const auto path = assignment.substr(0, assignment.find('='));
  const std::string text(assignment.substr(std::min(path.size() + 1, assignment.size())));
  auto layer = Value::map();
  try {
    layer[path] = Converter({}, count_).convert(parse_override(text), {});
  } catch (const YAML::Exception& error) {
    throw InputError({.place = std::string(kCommandLine),
                      .key = std::string(path),
                      .cause = fmt::format("{} is not valid YAML: {}", text, error.msg),
                      .fix = "close its brackets, and quote items that hold `?`; for plain text, "
                             "put quotes inside the shell's: key='\"[text\"'"});
  }
  merge(root_, layer, 0);
}

bool Settings::fill_in(std::string_view path, const Value& value) {
  if (const Value* given = root_.find(path); given != nullptr && !given->is("auto")) return false;
  reach(root_, path, value.origin) = value;
  return true;
}

InputError Settings::locate(const InputError& error) const {
  Problem problem = error.problem();
  if (problem.place.empty()) {
    if (const Value* value = root_.find(problem.key)) problem.place = value->origin.place;
  }
  return InputError(std::move(problem));
}

Value from_json(const Json& json, const std::string& place) {
  Value value;
  if (json.is_object()) {
    value = Value::map();
    for (const auto& [name, item] : json.items()) value[name] = from_json(item, place);
  } else if (json.is_array()) {
    value = Value::list({});
    for (const auto& item : json) value.items.push_back(from_json(item, place));
  } else if (json.is_string()) {
    // JSON has no other way to write the bare word.
    value = json == "auto" ? Value::plain("auto") : Value::string(json.get<std::string>());
  } else if (json.is_number_float()) {
    value = Codec<double>::write(json.get<double>());
  } else if (!json.is_null()) {
    value = Value::plain(json.dump());
  }
  value.origin.place = place;
  return value;
}

Json to_json(const Value& value) {
  if (value.kind == Value::Kind::kNull) return nullptr;
  if (value.kind == Value::Kind::kScalar) {
    return value.quoted || !Json::accept(value.text) ? Json(value.text) : Json::parse(value.text);
  }
  Json json = value.kind == Value::Kind::kMap ? Json::object() : Json::array();
  for (size_t index = 0; index < value.items.size(); ++index) {
    (json.is_object() ? json[value.names[index]] : json[index]) = to_json(value.items[index]);
  }
  return json;
}

}  // namespace ingot::config
