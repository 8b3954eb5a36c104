#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "adapt/swap_config.h"
#include "adapt/words/fasttext.h"

namespace ingot::adapt {

/// The vectors of `words` in a file of fastText.
WordVectors fetch_vectors(const FileName& file, std::span<const std::string> words);

/// Those of these words, as fp64 [words, dim].
at::Tensor stack_vectors(const WordVectors& vectors, std::span<const size_t> words);

/// Calls `visit(query, its cosine with each key)` for each query, from several threads. The numbers
/// do not depend on how many, if ATen itself is held to one.
///   queries [Q, D], keys [K, D]  no row is zero
void for_each_cosine_row(const at::Tensor& queries, const at::Tensor& keys, int threads,
                         const std::function<void(int64_t, std::span<const float>)>& visit);

}  // namespace ingot::adapt
