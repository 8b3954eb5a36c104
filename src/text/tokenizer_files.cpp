#include "text/tokenizer_files.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <span>

#include "base/checksum.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/vocabulary.h"

namespace ingot::text {
namespace {

constexpr std::string_view kConfigFile = "tokenizer_config.json";
constexpr std::string_view kSpecialTokensFile = "special_tokens_map.json";
constexpr std::string_view kChatTemplateFile = "chat_template.jinja";
constexpr const char* kStandInField = "ingot_stand_in";  // the checksum of such a definition

constexpr std::string_view kUsualBos[] = {
    "<|begin_of_text|>", "<|startoftext|>", "<s>", "<bos>", "<｜begin▁of▁sentence｜>", "[BOS]"};
constexpr std::string_view kUsualEos[] = {"<|endoftext|>", "<|end_of_text|>",       "</s>",
                                          "<eos>",         "<｜end▁of▁sentence｜>", "[EOS]"};

Json read_if_present(const fs::path& path) {
  if (!fs::exists(path)) return Json::object();
  // Copying and writing a Json take a level of the stack for each of its own.
  simdjson::dom::parser parser;
  if (parser.parse(read_text_file(path)).error() == simdjson::DEPTH_ERROR) {
    throw InputError({
        .place = path.string(),
        .cause = fmt::format("it nests deeper than {} levels", simdjson::DEFAULT_MAX_DEPTH),
        .fix = "copy or download the file again",
    });
  }
  return read_json_object(path);
}

/// The token that `field` of a file names, as a string or as {"content": ...}.
std::optional<TokenId> named_token(const Json& file, const fs::path& path, const std::string& field,
                                   const Vocabulary& vocabulary) {
  Json name = file.value(field, Json());
  if (name.is_object()) name = name.value("content", Json());
  if (name.is_null()) return std::nullopt;
  const auto id = name.is_string() ? vocabulary.find(name.get<std::string>()) : std::nullopt;
  if (id) return id;
  throw InputError({
      .place = path.string(),
      .cause = fmt::format("{} is {}, which is not a token of this tokenizer", field, name.dump()),
      .fix = "name one of its tokens, or take both files from the same model",
  });
}

std::optional<TokenId> find_marker(const TokenizerFiles& files, const std::string& field,
                                   std::span<const std::string_view> usual_spellings,
                                   const Vocabulary& vocabulary) {
  const auto folder = files.path.parent_path();
  if (auto id = named_token(files.config, folder / kConfigFile, field, vocabulary)) return id;
  if (auto id = named_token(files.special_tokens, folder / kSpecialTokensFile, field, vocabulary)) {
    return id;
  }
  if (files.config.contains(field)) return std::nullopt;  // null says that there is none

  // A config.json often keeps its class's default ids, which may be ordinary tokens here.
  Json number = files.model_config.value(field + "_id", Json());
  if (number.is_array() && !number.empty()) number = Json(number.front());
  for (const auto& token : vocabulary.added()) {
    if (number == token.id) return token.id;
  }
  for (const auto spelling : usual_spellings) {
    for (const auto& token : vocabulary.added()) {
      if (token.special && token.content == spelling) return token.id;
    }
  }
  return std::nullopt;
}

/// tokenizer_config.json holds one template, or a list of named ones.
std::string default_template(const Json& entry) {
  if (entry.is_string()) return entry;
  for (const auto& item : entry) {
    if (item.is_object() && item.value("name", Json()) == "default") {
      return default_template(item.value("template", Json()));
    }
  }
  return "";
}

}  // namespace

TokenizerFiles TokenizerFiles::read(const fs::path& path) {
  TokenizerFiles files{.path = path};
  if (path.extension() == ".model") {
    files.sentencepiece = read_file(path);
  } else {
    files.definition = read_text_file(path);
    if (path.filename() != kDefinitionFile) return files;
  }
  const auto folder = path.parent_path();
  files.config = read_if_present(folder / kConfigFile);
  files.special_tokens = read_if_present(folder / kSpecialTokensFile);
  files.model_config = read_if_present(folder / "config.json");
  if (path.extension() == ".model") {
    const Json older_form = read_if_present(folder / "added_tokens.json");
    for (const auto& [content, id] : older_form.items()) {
      Json& listed = files.config[kAddedTokensField];
      if (!listed.is_object()) listed = Json::object();
      listed.emplace(id.dump(), Json{{"content", content}, {"special", true}});
    }
  }
  if (fs::exists(folder / kChatTemplateFile)) {
    files.chat_template = read_text_file(folder / kChatTemplateFile);
  } else {
    files.chat_template = default_template(files.config.value("chat_template", Json()));
  }
  return files;
}

Markers TokenizerFiles::settle_markers(const Vocabulary& vocabulary) {
  const auto settle = [&](const std::string& field, std::span<const std::string_view> usual) {
    const auto id = find_marker(*this, field, usual, vocabulary);
    config[field] = id ? Json(vocabulary.spelling(*id)) : Json();
    special_tokens.erase(field);
    return id;
  };
  return {.bos = settle("bos_token", kUsualBos), .eos = settle("eos_token", kUsualEos)};
}

std::map<std::string, std::string> TokenizerFiles::named_tokens() const {
  std::map<std::string, std::string> tokens;
  for (const Json* file : {&special_tokens, &config}) {
    for (const auto& [field, value] : file->items()) {
      const Json name = value.is_object() ? value.value("content", Json()) : value;
      if (field.ends_with("_token") && name.is_string()) tokens[field] = name;
    }
  }
  return tokens;
}

void TokenizerFiles::save(const fs::path& folder, std::string_view jinja) const {
  Json saved = special_tokens;
  saved.update(config);
  // Under any other class, transformers builds that class's pipeline in place of the file's.
  saved["tokenizer_class"] = "PreTrainedTokenizerFast";
  saved["clean_up_tokenization_spaces"] = false;
  for (const char* field :
       {"auto_map", "add_prefix_space", "split_special_tokens", "chat_template"}) {
    saved.erase(field);
  }
  saved.erase(kStandInField);
  fs::create_directories(folder);
  if (!sentencepiece.empty()) {
    saved[kStandInField] = checksum(definition);
    write_file_atomically(folder / kSentencePieceFile, sentencepiece);
  }
  write_file_atomically(folder / kDefinitionFile, definition);
  write_file_atomically(folder / kConfigFile, json_page(saved));
  if (!jinja.empty()) write_file_atomically(folder / kChatTemplateFile, jinja);
}

Json added_token_entry(size_t id, std::string_view content, bool special) {
  return {{"id", id},        {"content", content},  {"single_word", false}, {"lstrip", false},
          {"rstrip", false}, {"normalized", false}, {"special", special}};
}

bool holds_stand_in(const fs::path& folder) {
  return fs::exists(folder / kSentencePieceFile) &&
         read_if_present(folder / kConfigFile).value(kStandInField, Json()) ==
             file_checksum(folder / kDefinitionFile);
}

}  // namespace ingot::text
