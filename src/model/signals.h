#pragma once

// The names of the tensors that pass between a decoder's segments. anchors.h has the anchors'.
namespace ingot::model::signal {

inline constexpr const char* kStream = "stream";
inline constexpr const char* kLookup = "lookup";  // the embedding, before smear and dropout
inline constexpr const char* kBackoutWeights = "backout weights";
inline constexpr const char* kBackout =
    "backout";  // the weighted sum of the blocks' outputs so far
inline constexpr const char* kLoopInput = "loop input";  // the prelude's output
inline constexpr const char* kObjective = "objective";
inline constexpr const char* kLossSums = "loss sums";
inline constexpr const char* kResult = "result";

}  // namespace ingot::model::signal
