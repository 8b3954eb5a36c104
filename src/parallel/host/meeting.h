#pragma once

#include <array>
#include <memory>
#include <vector>

#include "parallel/host/launch.h"
#include "parallel/host/socket.h"

// How ranks find each other without MPI.
namespace ingot::parallel {

/// Where rank 0 can leave one text for the others. It may still hold that of an earlier attempt.
class Noticeboard {
 public:
  virtual ~Noticeboard() = default;
  virtual void pin(const std::string& text) = 0;
  /// Empty while there is none.
  virtual std::string read() = 0;
};

/// To one other rank, by lane.
using Links = std::array<Socket, 2>;

/// Connects this rank to every other, however long that takes, and returns the links by rank.
///
/// Rank 0 listens on the launch's port, or on any if there is a `board` to name it on. It tells the
/// others each other's addresses. Both ends of a link prove that they know the job's key, without
/// sending it, and nothing listens afterwards.
std::vector<Links> meet(const Launch& launch, Noticeboard* board);

/// 128 bits from the system's generator, as hexadecimal digits.
std::string new_secret();

}  // namespace ingot::parallel
