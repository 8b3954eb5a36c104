#include "adapt/cosines.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>

#include "base/progress.h"
#include "data/threads.h"
#include "params/tensors.h"

namespace ingot::adapt {
namespace {

at::Tensor unit_rows(const at::Tensor& rows) {
  return (rows / rows.square().sum(1, /*keepdim=*/true).sqrt()).to(at::kFloat);
}

}  // namespace

WordVectors fetch_vectors(const FileName& file, std::span<const std::string> words) {
  const auto path = file.fetch({".bin", ".bin.gz", ".vec", ".vec.gz"});
  return read_vectors(path, file.shown(), words);
}

at::Tensor stack_vectors(const WordVectors& vectors, std::span<const size_t> words) {
  auto stacked = tensors::empty({std::ssize(words), vectors.dim}, at::kDouble, at::kCPU);
  auto* next = stacked.data_ptr<double>();
  for (const size_t word : words) next = std::ranges::copy(vectors.row(word), next).out;
  return stacked;
}

void for_each_cosine_row(const at::Tensor& queries, const at::Tensor& keys, int threads,
                         const std::function<void(int64_t, std::span<const float>)>& visit) {
  constexpr int64_t kBlockRows = 256;
  const at::Tensor left = unit_rows(queries);
  const at::Tensor right = unit_rows(keys).t();
  const int64_t count = left.size(0);
  data::Workers<int64_t> workers(threads);
  std::vector<std::future<int64_t>> blocks;
  for (int64_t first = 0; first < count; first += kBlockRows) {
    blocks.push_back(workers.submit([&, first] {
      at::init_num_threads();
      const at::Tensor cosines = left.slice(0, first, first + kBlockRows).mm(right);
      const size_t width = cosines.size(1);
      for (int64_t row = 0; row < cosines.size(0); ++row) {
        visit(first + row, {cosines.const_data_ptr<float>() + row * width, width});
      }
      return first + cosines.size(0);
    }));
  }
  Progress progress("token", count);
  for (auto& block : blocks) progress.update(block.get(), "finding neighbours");
}

}  // namespace ingot::adapt
