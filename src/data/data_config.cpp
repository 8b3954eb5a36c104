#include "data/data_config.h"

#include <limits>

#include "base/error.h"

namespace ingot::data {

void DataConfig::describe(config::Keys& key) {
  key("train", train, "Text, JSON Lines or token files to train on: a file, a folder or a glob.");
  key("valid", valid,
      "Validation data, or the fraction at the end of the training data to keep out for it. auto "
      "keeps out a little text, and nothing of a token file.");
  key("text_field", text_field, kTextFieldHelp);
  key("shuffle", shuffle, "Take documents and rows in a new seeded order each epoch.");
  key("attend", attend,
      "What a token sees: all of its row so far, or only its own document, from position 0.");
  key("separator", separator,
      "The id between the documents of a token file; null is the tokenizer's end-of-text id.")
      .at_least(0)
      .at_most(std::numeric_limits<int32_t>::max());
  key("separator_position", separator_position,
      "Whether the separator is the last token of a document or the first.");
  key("frame", frame,
      "What marks a document of text: an end-of-text token after it, a start token before it, or "
      "both, where the tokenizer has two such tokens.");
}

void DataConfig::require_train() const {
  if (has_train()) return;
  throw InputError({.key = "data.train",
                    .cause = "no training data is given",
                    .fix = "name a file, a folder or a glob: data.train=book.txt"});
}

}  // namespace ingot::data

namespace ingot::config {
namespace {

fs::path read_local_path(const Value& value, const std::string& key) {
  if (value.kind == Value::Kind::kMap && value.find("path") != nullptr) {
    throw InputError({
        .key = key,
        .cause = "weighted mixtures ({path, weight}) are not supported",
        .fix = "list plain paths; they are read as one source",
    });
  }
  if (value.text.find("://") != std::string::npos) {
    // The value is left out, since a URL can hold a password.
    throw InputError({
        .key = key,
        .cause = "remote data (a URL) is not supported",
        .fix = "download the data and give its path",
    });
  }
  return Codec<fs::path>::read(value, key);
}

}  // namespace

std::string Codec<data::Paths>::type() { return "a path or a list of paths"; }

data::Paths Codec<data::Paths>::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kList) return {{read_local_path(value, key)}};
  if (value.items.empty()) throw WrongType{&value};
  data::Paths paths;
  for (const auto& item : value.items) paths.items.push_back(read_local_path(item, key));
  return paths;
}

Value Codec<data::Paths>::write(const data::Paths& paths) {
  if (paths.items.size() == 1) return Codec<fs::path>::write(paths.items.front());
  return Codec<std::vector<fs::path>>::write(paths.items);
}

std::string Codec<data::Validation>::type() {
  return "a path, a list of paths, a fraction below 1, auto or null";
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
  return {.kind = Kind::kPaths, .paths = Codec<data::Paths>::read(value, key)};
}

Value Codec<data::Validation>::write(const data::Validation& validation) {
  using Kind = data::Validation::Kind;
  if (validation.kind == Kind::kAuto) return Value::plain("auto");
  if (validation.kind == Kind::kFraction) return Codec<double>::write(validation.fraction);
  if (validation.kind == Kind::kPaths) return Codec<data::Paths>::write(validation.paths);
  return {};
}

}  // namespace ingot::config
