#pragma once

#include <cstdint>
#include <vector>

// How ranks are arranged, and how things are cut among them.
namespace ingot::parallel {

/// Where a rank stands among those that keep the experts, or where `expert` is 1, any tensor.
struct Place {
  int64_t replica;
  int64_t piece;   // in its shard group
  int64_t member;  // of its expert group
  int64_t part;    // in its tensor group

  bool operator==(const Place&) const = default;
};

/// Rank (r·shard + s)·tensor + p keeps piece s of part p of replica r. The `tensor` ranks with the
/// same r and s read the same rows, and count as one data rank. Runs of `expert` data ranks share
/// out the experts.
struct Mesh {
  int64_t replicate = 1;
  int64_t shard = 1;
  int64_t tensor = 1;
  int64_t expert = 1;

  int64_t data_ranks() const { return replicate * shard; }
  int64_t ranks() const { return data_ranks() * tensor; }
  /// Whether one of `expert` and `shard` divides the other, as it must.
  bool nests() const { return shard % expert == 0 || expert % shard == 0; }
  /// Into how many pieces an expert is cut, among the data ranks that have it.
  int64_t pieces() const { return shard > expert ? shard / expert : 1; }
  /// How many ranks keep each of those.
  int64_t replicas() const { return data_ranks() / expert / pieces(); }
  Place place(int64_t rank) const;
  bool operator==(const Mesh&) const = default;
};

/// A rank's place on its host.
struct Seat {
  int64_t index = 0;
  int64_t on_host = 1;   // ranks, this one included
  int64_t on_cores = 1;  // those of them that may run on the same cores
};

/// In seconds.
struct Timeouts {
  double start = 300;
  double step = 100;
};

enum class Reduction { kSum, kMax };

/// Member i of a group has the elements from cuts[i] up to cuts[i + 1], which may be none.
using Cuts = std::vector<int64_t>;

/// Pieces whose sizes differ by one at most.
Cuts fair_cuts(int64_t size, int64_t pieces);
/// Equal pieces that start on cache lines; the last ones are shorter.
Cuts even_cuts(int64_t size, int64_t pieces);
/// Those of the `size` elements from `first` on, counted from there.
Cuts cuts_within(const Cuts& cuts, int64_t first, int64_t size);

}  // namespace ingot::parallel
