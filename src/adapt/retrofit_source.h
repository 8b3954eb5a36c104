#pragma once

#include <string>

#include "base/json.h"
#include "model/folder.h"

namespace ingot::adapt {

/// What a recurrent model takes over from the config.json of its source.
struct RetrofitSource {
  /// An InputError for a family or an option that the recurrent blocks do not
  /// have.
  explicit RetrofitSource(const model::ModelFolder& folder);

  bool is_olmo2 = false;
  bool is_tied = false;
  int64_t layers = 0;
  int64_t vocab = 0;
  int64_t width = 0;
  int64_t mlp_width = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t positions = 0;
  double eps = 0;
  double rope_theta = 0;
  Json rope_scaling;  // null if there is none
};

/// The InputError for a source that has `what`.
[[noreturn]] void refuse_retrofit(const fs::path& place, const std::string& what,
                                  const std::string& fix = "start from a Llama or an OLMo 2");

}  // namespace ingot::adapt
