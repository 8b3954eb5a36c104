#pragma once

#include <cstdint>

#include "model/rope.h"

namespace ingot::model {

/// The decoder's sizes and options, whatever family they came from.
struct Shape {
  int64_t vocab;      // V
  int64_t width;      // D
  int64_t mlp_width;  // I
  int64_t layers;     // L
  int64_t heads;      // H
  int64_t kv_heads;   // K
  int64_t head_dim;   // d
  int64_t context;    // the longest sequence that it was made for
  bool tied = false;
  bool attention_bias = false;
  bool mlp_bias = false;
  double norm_eps = 1e-6;
  double init_deviation = 0.02;
  Rope rope;
  double attention_scale;   // of q·k
  double embed_scale = 1;   // of the lookup
  double output_scale = 1;  // of the head's input
  double widening = 1;      // muP's width over its base width
};

}  // namespace ingot::model
