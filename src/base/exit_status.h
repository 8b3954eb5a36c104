#pragma once

namespace ingot {

enum ExitStatus : int { kDone = 0, kFailed = 1, kBadInput = 2, kStopped = 75 };

}  // namespace ingot
