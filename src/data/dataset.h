#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/batch.h"
#include "data/data_config.h"
#include "text/tokenizer.h"

namespace ingot::data {

class Source;

/// Rows of one length. Row r is a pure function of the data, the config, the seed and r.
class Rows {
 public:
  virtual ~Rows() = default;

  virtual int64_t rows_per_epoch() const = 0;
  /// Rows `first` to `first + count - 1`. They go on without end, epoch after epoch.
  virtual Batch read(int64_t first, int64_t count) const = 0;
};

/// A run's data, opened and checked, and split into training and validation.
class Dataset {
 public:
  /// `tokenizer` may be null if all data is token files. Every id must be below `vocab_size`,
  /// if that is known.
  Dataset(const DataConfig& config, std::shared_ptr<const text::Tokenizer> tokenizer,
          std::optional<int64_t> vocab_size);
  ~Dataset();

  int64_t train_tokens() const;
  /// In the training data and in validation token files.
  int64_t largest_id() const;
  /// Changes whenever the training tokens do.
  std::string fingerprint() const;
  /// A line each on what is trained on and what validates, for people.
  std::vector<std::string> summary() const;

  /// Less than one row of data is an InputError.
  std::unique_ptr<Rows> train_rows(int64_t seq_len, uint64_t seed) const;

  /// Validation text, one string per non-empty document; empty if there is none.
  const std::vector<std::string>& valid_texts() const;
  /// Validation token files, in order; null if there are none.
  std::unique_ptr<Rows> valid_rows(int64_t seq_len) const;

 private:
  bool shuffle_;
  std::shared_ptr<const Source> train_;
  std::shared_ptr<const Source> valid_tokens_;
  std::vector<std::string> valid_texts_;
  std::string valid_origin_;  // for people: "from valid.txt"
};

/// The files of one source, which must be all token files or none. `key` names it in messages.
std::vector<fs::path> list_files(const Paths& paths, const std::string& key);

/// The rows of token files, in order and each attending to itself. An id outside the vocabulary
/// or less than one row of data is an InputError.
std::unique_ptr<Rows> open_token_rows(const std::vector<fs::path>& files, int64_t seq_len,
                                      int64_t vocab_size);

}  // namespace ingot::data
