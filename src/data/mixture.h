#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/source.h"

namespace ingot::data {

struct WeightedSource {
  std::shared_ptr<const Source> source;
  double weight = 1;
};

/// The training sources of a run, at one row length and seed. A Loader reads it.
class Mixture {
 public:
  struct Part {
    std::shared_ptr<const Source> source;
    double share;  // of the tokens
    Cut cut;
    Source::Census census;
  };

  /// A source that fills no row is an InputError. Warns of many truncated or any dropped chats.
  Mixture(const std::vector<WeightedSource>& sources, const DataConfig& config, int64_t seq_len,
          uint64_t seed);

  const std::vector<Part>& parts() const { return parts_; }
  int64_t seq_len() const { return parts_.front().cut.seq_len; }
  bool pads() const;

  /// The rows of one epoch of each source, added up. For a stream they are an estimate, which
  /// depends on no cache.
  int64_t rows_per_epoch() const;
  /// The same exactly, from a pass over each stream.
  int64_t count_rows_per_epoch() const;

  /// A line on each source, for people.
  std::vector<std::string> summary() const;

 private:
  std::vector<Part> parts_;
};

/// Makes the pools of the first epoch until they have `enough` rows, and returns how many they
/// have. Shows its progress, as `activity`.
int64_t count_rows(const Mixture::Part& part, int64_t enough, std::string_view activity);

/// Of more than a tenth truncated, and of any dropped.
void warn_of_cuts(const Source::Facts& facts, const Tally& tally, int64_t seq_len);

/// "1.20M tokens in 3 documents (2 empty skipped)".
std::string describe_contents(const Source::Facts& facts, const Tally& tally);

}  // namespace ingot::data
