#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace ingot::parallel {

/// Messages of one lane arrive in order, and never hold up those of the other.
enum class Lane { kTransfers, kLetters };

/// Moves messages between the ranks of a job. All calls come from one thread, and only `finalize`
/// blocks. Constructing one returns once all ranks have come that far.
class Transport {
 public:
  using Request = void*;

  struct Envelope {
    int peer;
    size_t bytes;
  };

  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Of at least a byte, and less than 2 GB.
  virtual Request send(int peer, Lane lane, std::span<const std::byte> bytes) = 0;
  virtual Request receive(int peer, Lane lane, std::span<std::byte> bytes) = 0;
  /// A letter that waits to be received.
  virtual std::optional<Envelope> probe() = 0;
  /// Lets messages advance, and says whether all of these are over, which spends them.
  virtual bool finished(std::vector<Request>& requests) = 0;
  /// The ranks that were seen to end without `finalize`, since the last call.
  virtual std::vector<int> take_lost() { return {}; }

  virtual void finalize() = 0;
};

}  // namespace ingot::parallel
