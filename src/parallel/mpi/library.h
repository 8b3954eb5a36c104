#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace ingot::parallel {

/// An InputError in a build without MPI.
void require_mpi();

/// The few calls of Open MPI that ingot makes, all from one thread and none of them blocking.
///
/// The library is loaded only by a process that is one of several ranks, because its dependencies
/// install signal handlers and hook the allocator as they load.
class Mpi {
 public:
  using Request = void*;

  struct Envelope {
    int peer;
    size_t bytes;
  };

  /// Returns once all ranks have come this far.
  Mpi();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Of less than 2 GB.
  Request send(int peer, int tag, std::span<const std::byte> bytes) const;
  Request receive(int peer, int tag, std::span<std::byte> bytes) const;
  /// A message with this tag that waits to be received.
  std::optional<Envelope> probe(int tag) const;
  /// Lets transfers advance, and says whether all of these are over.
  bool finished(std::vector<Request>& requests) const;

  void finalize() const;

 private:
  struct Functions;

  const Functions* functions_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace ingot::parallel
