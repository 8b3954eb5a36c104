#include "adapt/new_rows.h"

#include <cmath>
#include <map>

namespace ingot::adapt {
namespace {

constexpr double kFreshDeviation = 0.02;

struct Moments {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// Plain loops, whose order of summation is the same on any number of threads.
template <class Stored>
class RowMaker {
 public:
  RowMaker(const at::Tensor& source, const RowPlan& plan, const RowOptions& options)
      : source_(source.const_data_ptr<Stored>()),
        width_(source.size(1)),
        plan_(plan),
        options_(options) {}

  void write(model::ShardWriter& writer) {
    constexpr size_t kBlockElements = 1 << 20;
    std::vector<Stored> block;
    std::vector<double> sum(width_);
    std::vector<double> row(width_);
    const int64_t real = std::ssize(plan_.rows);
    for (int64_t id = 0; id < options_.rows; ++id) {
      if (id >= real) {
        for (int64_t at = 0; at < width_; ++at) row[at] = sum[at] / static_cast<double>(real);
      } else if (plan_.rows[id].mix.empty()) {
        draw(id, row);
      } else {
        combine(plan_.rows[id].mix, row);
      }
      for (int64_t at = 0; at < width_; ++at) {
        block.push_back(static_cast<Stored>(row[at]));
        if (id < real) sum[at] += row[at];
      }
      if (block.size() < kBlockElements && id + 1 < options_.rows) continue;
      writer.append({reinterpret_cast<const char*>(block.data()), block.size() * sizeof(Stored)});
      block.clear();
    }
  }

 private:
  double old(int64_t id, int64_t column) const {
    return static_cast<double>(source_[id * width_ + column]);
  }

  void combine(const Mix& mix, std::vector<double>& row) const {
    std::ranges::fill(row,
                      -0.0);  // to which anything adds unchanged, so a copy keeps its bits
    for (const auto& [id, weight] : mix) {
      for (int64_t at = 0; at < width_; ++at) row[at] += weight * old(id, at);
    }
  }

  void draw(int64_t id, std::vector<double>& row) {
    const size_t set = plan_.rows[id].set;
    if (!moments_.contains(set)) moments_.emplace(set, moments_of(plan_.sets[set]));
    const auto& [mean, deviation] = moments_.at(set);
    const Random random = options_.random.fork(id);
    for (int64_t at = 0; at < width_; ++at) {
      row[at] = mean[at] + options_.noise * deviation[at] * random.normal(at);
    }
  }

  Moments moments_of(const std::vector<TokenId>& ids) const {
    std::vector<double> mean(width_);
    if (ids.empty()) return {mean, std::vector<double>(width_, kFreshDeviation)};
    const auto count = static_cast<double>(ids.size());
    for (const TokenId id : ids) {
      for (int64_t at = 0; at < width_; ++at) mean[at] += old(id, at);
    }
    for (double& value : mean) value /= count;
    std::vector<double> deviation(width_);
    for (const TokenId id : ids) {
      for (int64_t at = 0; at < width_; ++at) {
        const double difference = old(id, at) - mean[at];
        deviation[at] += difference * difference;
      }
    }
    for (double& value : deviation) value = std::sqrt(value / std::max(count - 1, 1.0));
    return {mean, deviation};
  }

  const Stored* source_;
  int64_t width_;
  const RowPlan& plan_;
  const RowOptions& options_;
  std::map<size_t, Moments> moments_;  // by set
};

}  // namespace

void write_new_rows(const at::Tensor& source, const RowPlan& plan, const RowOptions& options,
                    model::ShardWriter& writer) {
  switch (source.scalar_type()) {
    case at::kHalf:
      return RowMaker<at::Half>(source, plan, options).write(writer);
    case at::kBFloat16:
      return RowMaker<at::BFloat16>(source, plan, options).write(writer);
    case at::kDouble:
      return RowMaker<double>(source, plan, options).write(writer);
    default:
      return RowMaker<float>(source, plan, options).write(writer);
  }
}

}  // namespace ingot::adapt
