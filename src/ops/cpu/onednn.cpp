#include "ops/cpu/onednn.h"

#ifdef INGOT_ONEDNN

#include <algorithm>
#include <array>
#include <dnnl.hpp>
#include <map>
#include <optional>
#include <string_view>

#include "base/memory_pool.h"
#include "ops/cpu/threads.h"

namespace ingot::ops::cpu {
namespace {

dnnl::memory::desc describe(const Strided& matrix) {
  using DataType = dnnl::memory::data_type;
  return {{matrix.rows, matrix.columns},
          matrix.type == Type::kFp32 ? DataType::f32 : DataType::bf16,
          {matrix.row_stride, matrix.column_stride}};
}

/// Generated code for one shape of product.
class Product {
 public:
  Product(const dnnl::engine& engine, const dnnl::matmul::primitive_desc& plan)
      : matmul_(plan),
        arguments_{
            {DNNL_ARG_SRC, {plan.src_desc(), engine, nullptr}},
            {DNNL_ARG_WEIGHTS, {plan.weights_desc(), engine, nullptr}},
            {DNNL_ARG_DST, {plan.dst_desc(), engine, nullptr}},
            {DNNL_ARG_SCRATCHPAD, {plan.scratchpad_desc(), engine, nullptr}},
        },
        scratch_bytes_(plan.scratchpad_desc().get_size()) {}

  void run(dnnl::stream& stream, void* out, void* a, void* b) const {
    const PoolBuffer<std::byte> scratch(scratch_bytes_);
    arguments_.at(DNNL_ARG_SRC).set_data_handle(a);
    arguments_.at(DNNL_ARG_WEIGHTS).set_data_handle(b);
    arguments_.at(DNNL_ARG_DST).set_data_handle(out);
    arguments_.at(DNNL_ARG_SCRATCHPAD).set_data_handle(scratch.data());
    matmul_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  dnnl::matmul matmul_;
  std::unordered_map<int, dnnl::memory> arguments_;
  size_t scratch_bytes_;
};

std::optional<Product> make_product(const dnnl::engine& engine, const Strided& out,
                                    const Strided& a, const Strided& b, bool accumulate) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_deterministic(true);
  if (accumulate) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc plan(engine, describe(a), describe(b), describe(out),
                                          attributes,
                                          /*allow_empty=*/true);
  if (!plan || std::string_view(plan.impl_info_str()).starts_with("ref")) return std::nullopt;
  return Product(engine, plan);
}

/// Each instruction set's code has the bits of all those that it includes.
[[maybe_unused]] bool runs(dnnl::cpu_isa isa) {
  const auto needed = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

/// With only AVX2, `matmul` falls to half its rate on a wide b, which `sgemm` packs first.
bool suits_sgemm([[maybe_unused]] const Strided& a, [[maybe_unused]] const Strided& b) {
#ifdef __x86_64__
  static const bool has_only_avx2 = runs(dnnl::cpu_isa::avx2) && !runs(dnnl::cpu_isa::avx512_core);
  return has_only_avx2 && a.type == Type::kFp32 && a.rows >= 16 && b.rows >= 256 &&
         b.columns >= 512;
#else
  return false;
#endif
}

/// False, with nothing done, if a matrix has neither adjacent rows nor adjacent columns.
bool sgemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  const auto order = [](const Strided& x) { return x.column_stride == 1 ? 'N' : 'T'; };
  const auto leading = [](const Strided& x) {
    if (x.column_stride == 1) return x.row_stride;
    return x.row_stride == 1 ? x.column_stride : 0;
  };
  return order(out) == 'N' &&
         dnnl_sgemm(order(a), order(b), a.rows, b.columns, a.columns, 1,
                    static_cast<float*>(a.data), leading(a), static_cast<float*>(b.data),
                    leading(b), accumulate ? 1 : 0, static_cast<float*>(out.data),
                    out.row_stride) == dnnl_success;
}

}  // namespace

bool onednn_gemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  if (suits_sgemm(a, b) && sgemm(out, a, b, accumulate)) return true;
  // Experts need six for each size of block, and their adapters a dozen more.
  constexpr size_t kMostShapes = 1024;
  struct Known {
    std::optional<Product> product;
    uint64_t last_use = 0;
  };
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  thread_local dnnl::stream stream(engine);
  thread_local std::map<std::array<int64_t, 13>, Known> products;
  thread_local uint64_t uses = 0;

  const std::array<int64_t, 13> shape{
      a.rows,         a.columns,         b.columns,
      a.row_stride,   a.column_stride,   static_cast<int64_t>(a.type),
      b.row_stride,   b.column_stride,   static_cast<int64_t>(accumulate),
      out.row_stride, out.column_stride, static_cast<int64_t>(out.type),
      thread_count()};
  auto found = products.find(shape);
  if (found == products.end()) {
    if (products.size() == kMostShapes) {
      products.erase(std::ranges::min_element(
          products, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    found = products.emplace(shape, Known{make_product(engine, out, a, b, accumulate)}).first;
  }
  found->second.last_use = ++uses;
  const auto& product = found->second.product;
  if (product) product->run(stream, out.data, a.data, b.data);
  return product.has_value();
}

bool has_native_bf16() {
#ifdef __x86_64__
  return runs(dnnl::cpu_isa::avx512_core_bf16);
#else
  return false;
#endif
}

}  // namespace ingot::ops::cpu

#else

namespace ingot::ops::cpu {

bool onednn_gemm(const Strided& /*out*/, const Strided& /*a*/, const Strided& /*b*/,
                 bool /*accumulate*/) {
  return false;
}

bool has_native_bf16() { return false; }

}  // namespace ingot::ops::cpu

#endif
