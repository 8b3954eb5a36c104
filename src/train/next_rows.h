#pragma once

#include <exception>
#include <optional>

#include "data/loader.h"

namespace ingot::train {

/// How the wait for a step's rows has ended. All ranks have rows, or none has.
struct NextRows {
  std::optional<data::Portion> portion;
  double blocked_seconds = 0;  // on this rank's loader
  bool failed = false;         // on some rank; otherwise one was asked to stop
  std::exception_ptr fault;    // this rank's
  bool stuck = false;          // its loader, alone
};

/// All ranks call it. They wait as long as all are without rows, as in an outage of the network,
/// but one that alone has none for `timeout` seconds has failed.
NextRows next_rows(data::Loader& loader, const std::function<bool()>& must_stop, double timeout);

}  // namespace ingot::train
