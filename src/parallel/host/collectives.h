#pragma once

#include <cstdint>

#include "parallel/host/courier.h"
#include "parallel/mesh.h"

// Collectives as jobs of the courier, in place on host memory. Each rank sends straight to each
// other one. MPI's own are not used: they promise no order of summation, lack bf16, and spin.
namespace ingot::parallel {

enum class Element { kFp32, kFp64, kBf16, kByte };

struct Members {
  std::vector<int> ranks;  // in the world
  size_t own;              // index of this rank
};

/// A buffer of which each member has a piece.
struct CutBuffer {
  std::byte* data;
  Element element;
  Cuts cuts;
};

/// Each member's piece reaches all the others.
void all_gather(Courier& courier, const Members& members, const CutBuffer& buffer);

/// Each member's piece becomes the reduction of that piece of all members, taken in their order.
/// bf16 is summed in fp32 and rounded once.
void reduce_scatter(Courier& courier, const Members& members, const CutBuffer& buffer,
                    Reduction reduction);

}  // namespace ingot::parallel
