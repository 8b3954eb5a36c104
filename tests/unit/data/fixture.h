#pragma once

#include <fmt/format.h>

#include <numeric>

#include "data/catalog.h"
#include "data/dataset.h"
#include "data/loader.h"
#include "text/toy_tokenizer.h"

namespace ingot::data {

using test::Ids;
using test::refuses;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

/// The end-of-text id of the bytes tokenizer.
constexpr int32_t kEnd = 256;

inline Ids count_up(int32_t first, int32_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

inline std::string packed(const Ids& ids, int width, bool big_endian = false) {
  std::string bytes;
  for (const int64_t id : ids) {
    for (int index = 0; index < width; ++index) {
      bytes += static_cast<char>(id >> 8 * (big_endian ? width - 1 - index : index));
    }
  }
  return bytes;
}

inline std::string npy(const Ids& ids, const std::string& type = "<i4",
                       const std::string& shape = "") {
  const auto header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}\n",
                                  type, shape.empty() ? fmt::format("{},", ids.size()) : shape);
  return "\x93NUMPY" + packed({1, static_cast<int32_t>(header.size())}, 2) + header +
         packed(ids, type[2] - '0', type[0] == '>');
}

inline std::string json_lines(const Strings& texts) {
  std::string lines;
  for (const auto& text : texts) lines += json_line({{"text", text}});
  return lines;
}

/// Distinct texts of varied length.
inline Strings numbered_texts(int count) {
  Strings texts;
  for (int index = 0; index < count; ++index) {
    texts.push_back(fmt::format("text {} {}", index, std::string(index * 7 % 40, 'x')));
  }
  return texts;
}

/// Rows `first` to `first + count - 1` of training.
inline Batch read(const Mixture& rows, int64_t first, int64_t count) {
  const Json position = first == 0 ? Json() : Loader(rows, {first, first}).next()->position;
  return Loader(rows, {count, count}, position).next()->batches.at(0);
}

/// All training tokens of one file that is not streamed, in order.
inline Ids tokens_of(const Dataset& dataset) {
  const Batch batch = read(dataset.train_rows(dataset.train_tokens() - 1, 0), 0, 1);
  Ids ids = batch.inputs;
  ids.push_back(batch.targets.back());
  return ids;
}

inline Strings valid_texts(const Dataset& dataset) {
  Strings texts;
  dataset.for_each_valid_text([&](std::string_view text) {
    texts.emplace_back(text);
    return true;
  });
  return texts;
}

template <class Action>
std::string warnings_of(const Action& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

/// Starts with the bytes tokenizer, no shuffling and no validation.
class Data : public testing::Test {
 protected:
  Data() {
    config.shuffle = false;
    config.valid.kind = Validation::Kind::kNone;
  }

  Dataset open() { return {Catalog(config), tokenizer, vocab_size}; }
  Dataset open_at(const fs::path& path) {
    config.train = Sources::of({path});
    return open();
  }
  Dataset open(const std::string& name, std::string_view bytes) {
    return open_at(scratch.write(name, bytes));
  }
  Dataset open_folder() { return open_at(scratch.path()); }
  auto opening(const std::string& name, const std::string& bytes) {
    return [=, this] { open(name, bytes); };
  }

  void keep_out(double fraction) { config.valid = {Validation::Kind::kFraction, fraction}; }
  void validate_on(const std::string& name, std::string_view bytes) {
    config.valid = {.kind = Validation::Kind::kPaths,
                    .paths = Sources::of({scratch.write(name, bytes)})};
  }
  /// Makes a few kilobytes behave as a large corpus does.
  void stream() {
    config.stream = true;
    config.window_bytes = 1024;
    config.shuffle_rows = 100;
  }

  test::Scratch scratch;
  DataConfig config;
  std::shared_ptr<const text::Tokenizer> tokenizer = text::load_tokenizer("bytes");
  std::optional<int64_t> vocab_size;
};

}  // namespace ingot::data
