#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <unordered_set>

#include "base/error.h"
#include "text/characters.h"
#include "text/sentencepiece.h"

namespace ingot::text {
namespace {

/// A protocol buffer. libsentencepiece installs no header for its model's.
class Message {
 public:
  explicit Message(std::string_view bytes) {
    enum WireType : uint8_t { kNumber = 0, kEightBytes = 1, kBytes = 2 };
    while (!bytes.empty()) {
      const uint64_t tag = take_number(bytes);
      Field field{.number = tag >> 3};
      if (tag % 8 == kNumber) {
        field.value = take_number(bytes);
      } else {
        const size_t size = tag % 8 == kBytes ? take_number(bytes) : tag % 8 == kEightBytes ? 8 : 4;
        field.bytes = bytes.substr(0, size);
        bytes.remove_prefix(field.bytes.size());
      }
      fields_.push_back(field);
    }
  }

  std::vector<std::string_view> all(uint64_t number) const {
    std::vector<std::string_view> found;
    for (const auto& field : fields_) {
      if (field.number == number) found.push_back(field.bytes);
    }
    return found;
  }

  std::string_view bytes(uint64_t number) const {
    const auto found = all(number);
    return found.empty() ? "" : found.back();
  }

  uint64_t value(uint64_t number, uint64_t otherwise) const {
    const auto found = std::ranges::find(fields_, number, &Field::number);
    return found != fields_.end() ? found->value : otherwise;
  }

 private:
  struct Field {
    uint64_t number;
    uint64_t value;
    std::string_view bytes;
  };

  static uint64_t take_number(std::string_view& bytes) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes[0]);
      bytes.remove_prefix(1);
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  std::vector<Field> fields_;
};

// The numbers of sentencepiece_model.proto.
enum ModelField : uint8_t { kPieces = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField : uint8_t { kSpelling = 1, kScore = 2, kKind = 3 };
enum TrainerField : uint8_t { kAlgorithm = 3, kSpaceIsSuffix = 24, kByteFallback = 35 };
enum NormalizerField : uint8_t { kCharsmap = 2, kAddsPrefix = 3, kRemovesSpaces = 4 };
enum Algorithm : uint8_t { kUnigram = 1, kBpe = 2 };
enum Kind : uint8_t { kNormal = 1, kUnknown = 2, kControl = 3, kUserDefined = 4 };

struct Entry {
  std::string_view spelling;
  float score = 0;
  uint64_t kind;
};

std::vector<Entry> entries_of(const Message& model) {
  std::vector<Entry> entries;
  for (const auto bytes : model.all(kPieces)) {
    const Message piece(bytes);
    Entry entry{.spelling = piece.bytes(kSpelling), .kind = piece.value(kKind, kNormal)};
    const auto score = piece.bytes(kScore);
    if (score.size() == sizeof(float)) std::memcpy(&entry.score, score.data(), sizeof(float));
    entries.push_back(entry);
  }
  return entries;
}

/// SentencePiece joins any two neighbours that spell a piece, the one with the best score first.
Json merges_of(std::vector<Entry> entries) {
  std::erase_if(entries, [](const Entry& entry) { return entry.kind != kNormal; });
  std::ranges::stable_sort(entries, std::greater(), &Entry::score);
  std::unordered_set<std::string_view> known;
  for (const auto& entry : entries) known.insert(entry.spelling);
  Json merges = Json::array();
  for (const auto& entry : entries) {
    for (size_t cut = 1; cut < entry.spelling.size(); ++cut) {
      const auto left = entry.spelling.substr(0, cut);
      const auto right = entry.spelling.substr(cut);
      if (known.contains(left) && known.contains(right))
        merges.push_back(Json::array({left, right}));
    }
  }
  return merges;
}

Json model_of(const Message& trainer, const std::vector<Entry>& entries) {
  const auto unknown = std::ranges::find(entries, kUnknown, &Entry::kind);
  Json model = {{"type", "Unigram"}, {"byte_fallback", trainer.value(kByteFallback, 0) != 0}};
  if (trainer.value(kAlgorithm, kUnigram) == kUnigram) {
    model["unk_id"] = unknown - entries.begin();
    for (const auto& entry : entries)
      model["vocab"].push_back(Json::array({entry.spelling, entry.score}));
    return model;
  }
  Json::object_t vocab;
  for (const auto& entry : entries) vocab.emplace_back(entry.spelling, vocab.size());
  model.update({{"type", "BPE"}, {"unk_token", unknown->spelling}, {"fuse_unk", true}});
  model["vocab"] = std::move(vocab);
  model["merges"] = merges_of(entries);
  return model;
}

Json replacing(const char* kind, std::string_view pattern, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{kind, pattern}}}, {"content", content}};
}

Json normalizer_of(const Message& settings) {
  Json steps = Json::array();
  if (const auto table = settings.bytes(kCharsmap); !table.empty()) {
    std::string base64(2 * table.size() + 4, '\0');
    base64.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(base64.data()),
                                  reinterpret_cast<const uint8_t*>(table.data()),
                                  static_cast<int>(table.size())));
    steps.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", base64}});
  }
  if (settings.value(kRemovesSpaces, 1) != 0) {
    steps.push_back({{"type", "Strip"}, {"strip_left", true}, {"strip_right", true}});
    steps.push_back(replacing("Regex", " {2,}", " "));
  }
  if (settings.value(kAddsPrefix, 1) != 0)
    steps.push_back({{"type", "Prepend"}, {"prepend", kMetaspace}});
  steps.push_back(replacing("String", " ", kMetaspace));
  return {{"type", "Sequence"}, {"normalizers", steps}};
}

Json decoder_of(const Message& settings) {
  Json steps = {
      replacing("String", kMetaspace, " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}};
  if (settings.value(kAddsPrefix, 1) != 0) {
    steps.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  }
  return {{"type", "Sequence"}, {"decoders", steps}};
}

/// The pieces that are no ordinary ones, and the tokens that the config adds to the model.
Json added_tokens_of(const TokenizerFiles& files, const std::vector<Entry>& entries) {
  std::map<size_t, Json> tokens;
  for (size_t id = 0; id < entries.size(); ++id) {
    const auto kind = entries[id].kind;
    if (kind == kUnknown || kind == kControl || kind == kUserDefined) {
      tokens[id] = added_token_entry(id, entries[id].spelling, kind != kUserDefined);
    }
  }
  const Json listed = files.config.value(kAddedTokensField, Json::object());
  for (const auto& [key, token] : listed.items()) {
    size_t id = 0;
    std::from_chars(key.data(), key.data() + key.size(), id);
    if (id < entries.size() || !token.is_object()) continue;
    tokens[id] = added_token_entry(id, "", /*special=*/true);
    tokens[id].update(token);
    tokens[id]["normalized"] = false;
  }
  Json list = Json::array();
  size_t next_id = entries.size();
  for (auto& [id, token] : tokens) {
    if (id >= entries.size() && id != next_id++) {
      throw InputError({
          .place = files.path.string(),
          .cause = fmt::format("a token is added with id {}, but none with id {}", id, next_id - 1),
          .fix = "take tokenizer_config.json and added_tokens.json from the same model",
      });
    }
    list.push_back(std::move(token));
  }
  return list;
}

Json post_processor_of(const TokenizerFiles& files, const std::vector<Entry>& entries) {
  const std::string bos = files.named_tokens()["bos_token"];
  const auto piece = std::ranges::find(entries, bos, &Entry::spelling);
  if (piece == entries.end() || files.config.value("add_bos_token", Json()) == false) return {};
  const auto part = [](const char* kind, const std::string& id) {
    return Json{{kind, {{"id", id}, {"type_id", 0}}}};
  };
  const Json opening = part("SpecialToken", bos);
  const Json token = {{"id", bos}, {"ids", {piece - entries.begin()}}, {"tokens", {bos}}};
  return {{"type", "TemplateProcessing"},
          {"single", {opening, part("Sequence", "A")}},
          {"pair", {opening, part("Sequence", "A"), opening, part("Sequence", "B")}},
          {"special_tokens", {{bos, token}}}};
}

}  // namespace

std::string stand_in_definition(const TokenizerFiles& files) {
  const Message model(files.sentencepiece);
  const Message trainer(model.bytes(kTrainer));
  const Message normalizer(model.bytes(kNormalizer));
  if (trainer.value(kAlgorithm, kUnigram) > kBpe || trainer.value(kSpaceIsSuffix, 0) != 0) {
    throw InputError({
        .place = files.path.string(),
        .cause = "model_type word or char, and treat_whitespace_as_suffix, are not supported",
        .fix =
            "use another tokenizer, or tokenize the data elsewhere and give the ids as a .npy file",
    });
  }
  const auto entries = entries_of(model);
  return json_line({
      {"version", "1.0"},
      {"added_tokens", added_tokens_of(files, entries)},
      {"normalizer", normalizer_of(normalizer)},
      {"pre_tokenizer", nullptr},
      {"post_processor", post_processor_of(files, entries)},
      {"decoder", decoder_of(normalizer)},
      {"model", model_of(trainer, entries)},
  });
}

}  // namespace ingot::text
