#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/json.h"
#include "data/batch.h"

namespace ingot::data {

class Mixture;
template <class T>
class Ahead;

/// How the rows of a step are dealt out. It never changes which rows those are.
struct Dealing {
  int64_t batch_size = 1;   // rows of a step, over all ranks
  int64_t micro_batch = 1;  // rows of a Batch, at most
  int64_t rank = 0;         // gets a run of consecutive rows, and reads no others
  int64_t ranks = 1;

  int64_t first() const { return batch_size * rank / ranks; }
  int64_t end() const { return batch_size * (rank + 1) / ranks; }
};

/// One rank's rows of one step.
struct Portion {
  std::vector<Batch> batches;
  Json position;  // after this step; the same on every rank
  Json metrics;   // `epoch` and the `data/` fields of metrics.jsonl, after this step
};

/// The steps of a mixture without end, read ahead in the background. Each row comes from the source
/// that is furthest below its share of the tokens.
class Loader {
 public:
  /// `position` is that of a Portion, or null for the start. The mixture must outlive the loader.
  Loader(const Mixture& mixture, Dealing dealing, const Json& position = {});
  ~Loader();

  /// Returns once the next portion is ready, or throws the fault that keeps it from being made.
  void wait();

  /// Empty if `give_up` said so while it was waiting. A fault in the data is thrown by the call
  /// that needs the faulty row or its pool, and by no earlier one.
  std::optional<Portion> next(const std::function<bool()>& give_up = {});

 private:
  std::unique_ptr<Ahead<Portion>> portions_;
  std::optional<Portion> ready_;
};

}  // namespace ingot::data
