#pragma once

#include <cstdint>
#include <stop_token>

#include "base/json.h"
#include "data/mixture.h"
#include "data/threads.h"

namespace ingot::data {

/// The rows of one source, epoch after epoch, from pools that are made ahead on a thread.
class Feed {
 public:
  /// `position` is what `position()` gave, or an empty object for the start.
  Feed(const Mixture::Part& part, const Json& position);

  /// Moves past the next row, and adds it to `batch` unless that is null.
  void take(Batch* batch, const std::stop_token& stop);

  /// Those given so far, without padding.
  int64_t tokens() const { return tokens_; }
  /// Within an epoch of a stream, the fraction is an estimate.
  double epochs() const;
  /// Of the first epoch, as far as it has been read.
  Tally tally() const;
  Json position() const;

 private:
  struct EpochPool {
    int64_t epoch;
    Pool pool;
  };

  void next_pool(const std::stop_token& stop);

  Mixture::Part part_;
  EpochPool current_;     // without rows until the first row is taken
  int64_t row_;           // the next one, in the current pool
  int64_t earlier_rows_;  // of the pools before it in its epoch
  Tally earlier_tally_;
  int64_t tokens_;
  Ahead<EpochPool> pools_;
};

}  // namespace ingot::data
