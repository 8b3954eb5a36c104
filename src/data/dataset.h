#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/idle_keys.h"
#include "data/input_file.h"
#include "data/mixture.h"

namespace ingot::data {

/// A run's data, opened and split into training and validation. Small data is checked whole.
class Dataset {
 public:
  /// Takes a text, valid only during the call, and says whether to go on.
  using TextVisitor = std::function<bool(std::string_view)>;

  /// `tokenizer` may be null if all data is tokens. Every id must be below `vocab_size`, if that is
  /// known. A catalog without training data gives data that is only scored.
  Dataset(const Catalog& catalog, std::shared_ptr<const text::Tokenizer> tokenizer,
          std::optional<int64_t> vocab_size);

  const std::vector<WeightedSource>& train() const { return train_; }
  /// Of one epoch of each source; estimated for a stream.
  int64_t train_tokens() const;
  /// A row length that cuts few chats or other whole documents; 0 if there are none.
  int64_t usual_seq_len() const;
  /// In all data but validation text. An InputError if a stream would have to be read for it.
  int64_t largest_id() const;
  /// Changes whenever the training tokens or the weights do.
  std::string fingerprint() const;
  /// How the training chats are rendered, if there are any.
  const std::optional<ChatStyle>& chat_style() const { return chat_style_; }

  /// For `warn_of_idle_keys`.
  const std::vector<SourceUse>& uses() const { return uses_; }
  /// Those that the run can need.
  const std::vector<InputFile>& remote_files() const { return remote_files_; }

  Mixture train_rows(int64_t seq_len, uint64_t seed) const;

  bool has_valid_text() const { return !valid_texts_.empty(); }
  /// Visits each validation text that is not empty.
  void for_each_valid_text(const TextVisitor& visit) const;
  /// The validation data other than text, in order, with at least `most_rows` rows if it has so
  /// many. Files of its own that fill no row are an InputError.
  std::vector<std::shared_ptr<const Rows>> valid_rows(int64_t seq_len, int64_t most_rows) const;
  /// For people: "from valid.txt", or "kept out of the training data".
  const std::string& valid_origin() const { return valid_origin_; }

 private:
  void open_train(const SourceFiles& listed, const Validation& validation);
  void open_valid(const SourceFiles& listed);
  /// An InputError if the network is off and one of the files has not been downloaded, unless all
  /// that the run needs of them has been `read_already`.
  void require(std::span<const InputFile> files, bool read_already = false);

  Context context_;
  std::vector<InputFile> remote_files_;
  std::vector<SourceUse> uses_;
  std::vector<WeightedSource> train_;
  std::optional<ChatStyle> chat_style_;
  std::vector<std::function<bool(const TextVisitor&)>> valid_texts_;
  std::vector<std::shared_ptr<const Source>> valid_sources_;
  std::string valid_origin_ = "kept out of the training data";
};

}  // namespace ingot::data
