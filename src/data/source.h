#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/random.h"
#include "data/dataset.h"

namespace ingot::data {

/// Checked tokens that can be cut into rows of any length. Its Rows may outlive it.
class Source {
 public:
  struct Facts {
    std::string name;         // of its files
    std::string contents;     // for people: "1.2M tokens in 3 documents"
    std::string fingerprint;  // of the tokens and their boundaries
    int64_t tokens = 0;
    int64_t longest_run = 0;  // the most tokens that one row could span
    int64_t largest_id = 0;
  };

  virtual ~Source() = default;

  const Facts& facts() const { return facts_; }

  /// In order, or shuffled by `order`. `seq_len` is less than the longest run.
  virtual std::unique_ptr<Rows> rows(int64_t seq_len, std::optional<Random> order) const = 0;

 protected:
  Facts facts_;
};

}  // namespace ingot::data
