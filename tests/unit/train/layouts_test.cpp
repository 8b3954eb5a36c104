// Model x optimizer x layout x recomputation x precision equals one rank within rounding.
//
// Optimizers magnify rounding: Adam makes a whole step of a gradient that should be 0. So one rank
// follows the others through their run, and does each half of a step on their inputs: it finds
// gradients at their weights, and updates their state by their gradients.
#include "ops/thread_group.h"
#include "train/thread_rank.h"

namespace ingot::test {
namespace {

/// Rows of two documents each, some with a masked prompt and some with padding.
data::Batch packed_rows() {
  data::Batch batch = tiny_batch(5, 7);
  batch.filled = {7, 5, 7, 2, 6};
  for (int32_t token = 0; token < 5 * 7; ++token) {
    const auto [row, column] = std::div(token, 7);
    const bool is_padding = column >= batch.filled[row];
    batch.positions[token] = is_padding ? 0 : column - (column > row ? row + 1 : 0);
    if (is_padding || column < row % 3) batch.targets[token] = data::kIgnored;
  }
  return batch;
}

/// The second leaves data ranks without a row, and a member of a tensor group of 4 without a token.
/// It has 6 choices for 8 experts.
std::vector<data::Batch> step_batches() {
  data::Batch few = tiny_batch(1, 3);
  few.filled = {3};
  return {packed_rows(), few};
}

/// Between two orders of the same arithmetic, relative to the result's size. Some 100 roundings lie
/// on the way through two blocks and back, and add up like the root of their number; we allow three
/// deviations. Sums are rounded once in bf16, and in fp32 at each of up to 64 terms.
double rounding_limit(const LayoutPlan& plan) {
  const int64_t blocks =
      plan.shape.depth() + (plan.shape.loop ? ThreadRank::kDepth.iterations - 1 : 0);
  return 32 * std::sqrt(static_cast<double>(blocks) / 2) *
         (plan.run.is_fp32() ? 8 * 0x1p-24 : 0x1p-9);
}

std::string gradient_name(const params::Parameter& parameter) {
  return parameter.spec.name + "/gradient";
}

std::vector<params::Slice> checkpoint_slices(const ThreadRank& rank) {
  auto slices = rank.model.store().weights_to_save();
  std::ranges::move(rank.optimizer.state_to_save(), std::back_inserter(slices));
  return slices;
}

/// What the ranks have after a step.
class StepRecord {
 public:
  /// These two are for each rank's thread. An update may overwrite the gradients.
  void add_gradients(const ThreadRank& rank, const Json& own_metrics,
                     const optim::GradientCheck& own_check) {
    const std::scoped_lock lock(mutex_);
    if (metrics.is_null()) std::tie(metrics, check) = std::tie(own_metrics, own_check);
    EXPECT_EQ(own_metrics, metrics);
    EXPECT_EQ(own_check.norms, check.norms);
    for (const params::Parameter& parameter : rank.model.store().parameters()) {
      if (!parameter.is_trained()) continue;
      kept_.push_back(parameter.slice(gradient_name(parameter), parameter.kept.grad.clone()));
      store(parameter.counted_slices(gradient_name(parameter), parameter.kept.grad));
    }
  }
  void add_weights_and_state(const ThreadRank& rank) {
    const std::scoped_lock lock(mutex_);
    history = rank.optimizer.history();
    for (const params::Parameter& parameter : rank.model.store().parameters())
      kept_.push_back(parameter.slice(parameter.spec.name, parameter.kept.master.clone()));
    store(checkpoint_slices(rank));
  }

  /// Once all ranks are added.
  void save(const fs::path& path) {
    write_tensors(path, stored_);
    files = std::make_unique<params::SlicedFiles>(std::vector{path});
    for (const auto& [name, shape] : files->shapes())
      files->read({name, shape, 0, wholes[name] = at::empty(shape).view(-1)});
  }

  /// Whether a slice has the very values that were saved.
  bool has(const params::Slice& slice) const {
    return params::take(slice.selection, wholes.at(slice.name))
        .narrow(0, slice.first, slice.values.numel())
        .equal(slice.values.to(at::kFloat));
  }

  void expect_equal_copies() const {
    for (const auto& slice : kept_) EXPECT_TRUE(has(slice)) << "copies differ: " << slice.name;
  }

  Json metrics;
  optim::GradientCheck check;
  optim::History history;
  std::unique_ptr<params::SlicedFiles> files;
  std::map<std::string, at::Tensor> wholes;  // flat

 private:
  void store(const std::vector<params::Slice>& slices) {
    for (const auto& [name, values] : params::stored_form(slices))
      stored_.emplace_back(name, values.clone());
  }

  std::mutex mutex_;
  params::NamedTensors stored_;
  std::vector<params::Slice> kept_;
};

/// A tensor's gradient may cancel to nothing, so its error is also allowed that of a usual one.
void expect_gradients(const ThreadRank& one, const StepRecord& record, double limit) {
  const auto own = one.optimizer.check_gradients(one.optimizer.gradient_squares());
  EXPECT_NEAR(record.check.norm, own.norm, limit * own.norm);
  const double usual = own.norm / std::sqrt(static_cast<double>(own.norms.size()));
  for (const auto& [name, norm] : own.norms) {
    const params::Parameter& parameter = one.model.store().parameter(name);
    const auto error = record.wholes.at(gradient_name(parameter)) - parameter.kept.grad;
    EXPECT_LE(error.norm().item<double>(), limit * (norm + usual)) << name;
  }
}

/// The ranks must have counted each element once. Only the order of a sum differs.
void adopt_gradients(const ThreadRank& one, const StepRecord& record) {
  for (const params::Parameter& parameter : one.model.store().parameters()) {
    if (parameter.is_trained())
      parameter.kept.grad.copy_(record.wholes.at(gradient_name(parameter)));
  }
  for (const auto& [name, norm] :
       one.optimizer.check_gradients(one.optimizer.gradient_squares()).norms)
    EXPECT_NEAR(record.check.norms.at(name), norm, 1e-6 * norm) << name;
}

/// Only the order of ELLIS's sums differs, and the random bits of rounding to bf16, which may give
/// the next number.
void expect_weights_and_state(const ThreadRank& one, const StepRecord& record) {
  for (const params::Slice& slice : checkpoint_slices(one)) {
    const auto want = slice.values.to(at::kFloat);
    const double spacing = slice.values.scalar_type() == at::kBFloat16 ? 0x1p-7 : 0;
    EXPECT_TRUE(at::allclose(record.wholes.at(slice.name), want, spacing,
                             32 * 0x1p-24 * want.abs().max().item<double>()))
        << slice.name;
  }
}

parallel::Mesh another_mesh(const LayoutCase& run) {
  const int64_t expert = run.model->has_experts && run.mesh.expert != 2 ? 2 : 1;
  if (run.mesh.tensor == 2) return {.shard = expert, .tensor = 4 / expert, .expert = expert};
  return {.shard = 2, .tensor = 2, .expert = expert};
}

class Layouts : public testing::TestWithParam<Levels> {
 protected:
  void run_on_mesh() {
    const LayoutCase& run = plan_.run;
    ThreadGroup::run(run.mesh, [&](const parallel::Groups& groups) {
      ThreadRank rank(plan_, groups, run.habit);
      rank.start_fresh();
      for (int64_t done = 0; done < std::ssize(batches_); ++done) {
        const int64_t micro_batch = ceil_div(int64_t{3}, run.mesh.data_ranks());
        const Json metrics = rank.find_gradients(batches_[done], micro_batch, run.recompute);
        const auto check = rank.optimizer.check_gradients(rank.optimizer.gradient_squares());
        records_[done].add_gradients(rank, metrics, check);
        rank.update(done + 1, check);
        records_[done].add_weights_and_state(rank);
      }
      const auto results = rank.judge(batches_.front());
      // Not the first rank, where there is another with the same rows.
      if (groups.all->rank() == run.mesh.tensor - 1) results_ = results;
    });
  }

  void follow_on_one_rank(const parallel::Groups& alone) {
    const double limit = rounding_limit(plan_);
    ThreadRank one(plan_, alone);
    one.start_fresh();
    for (int64_t done = 0; done < std::ssize(batches_); ++done) {
      SCOPED_TRACE(fmt::format("step {}", done + 1));
      const StepRecord& record = records_[done];
      const Json metrics = one.find_gradients(batches_[done], batches_[done].rows, {});
      for (const auto& [name, want] : metrics.items()) {
        const double own_limit = name.starts_with("experts/") ? 0 : limit * want.get<double>();
        EXPECT_NEAR(record.metrics.at(name).get<double>(), want.get<double>(), own_limit) << name;
      }
      expect_gradients(one, record, limit);
      adopt_gradients(one, record);
      one.update(done + 1, record.check);
      expect_weights_and_state(one, record);
      one.load(*record.files, record.history, done + 1);
    }
    const auto want = one.judge(batches_.front());
    for (size_t index = 0; index < want.size(); ++index)
      EXPECT_TRUE(close(results_.at(index), want[index], limit)) << "result " << index;
  }

  /// And sends each weight to the first rank in two stretches, as for a saved model.
  void load_last_step(const parallel::Groups& groups) const {
    const StepRecord& record = records_.back();
    ThreadRank rank(plan_, groups);
    rank.load(*record.files, record.history, std::ssize(records_));
    for (const auto& slice : checkpoint_slices(rank)) EXPECT_TRUE(record.has(slice)) << slice.name;
    for (const params::Parameter& parameter : rank.model.store().parameters()) {
      const params::ParameterSpec& spec = parameter.spec;
      const int64_t cut = spec.size() / 3;
      for (const params::Range range : {params::Range{0, cut}, {cut, spec.size() - cut}}) {
        const auto values = rank.model.store().collect(parameter, range);
        EXPECT_TRUE(groups.all->rank() > 0 || record.has({spec.name, {}, range.first, values}))
            << spec.name;
      }
    }
  }

  const Scratch scratch_;
  const LayoutPlan plan_{LayoutCase(GetParam())};
  const std::vector<data::Batch> batches_ = step_batches();
  std::vector<StepRecord> records_{batches_.size()};
  ops::Tensors results_;
};

INSTANTIATE_TEST_SUITE_P(, Layouts, testing::ValuesIn(layout_cases()),
                         [](const auto& info) { return LayoutCase(info.param).name; });
INSTANTIATE_TEST_SUITE_P(Chunked, Layouts, testing::ValuesIn(chunked_cases()),
                         [](const auto& info) { return LayoutCase(info.param).name; });

TEST_P(Layouts, EqualOneRankWithinRounding) {
  run_on_mesh();
  ASSERT_FALSE(HasFailure());
  for (size_t index = 0; index < records_.size(); ++index) {
    records_[index].save(scratch_.path() / std::to_string(index));
    records_[index].expect_equal_copies();
  }
  EXPECT_GT(records_.front().check.norm, ThreadRank::kClip);
  if (plan_.shape.experts) {
    EXPECT_GT(records_.back().metrics.at("experts/dead_max"), 0);
  }
  ThreadGroup::run(parallel::Mesh(), [&](const auto& groups) { follow_on_one_rank(groups); });
  ThreadGroup::run(another_mesh(plan_.run), [&](const auto& groups) { load_last_step(groups); });
}

TEST(LayoutCases, HaveEveryPairOfSettings) {
  std::set<LevelPair> met;
  for (const Levels& levels : layout_cases()) {
    for (const LevelPair& pair : pairs_in(levels)) met.insert(pair);
  }
  int64_t pairs = 0;
  for (const LevelPair& ends : pairs_in(LayoutCase::sizes())) pairs += ends[1] * ends[3];
  const auto impossible =
      std::ranges::count_if(model_levels(),
                            [](const auto& level) { return !level.second.has_experts; }) *
      std::ranges::count_if(kMeshLevels, [](const auto& level) { return level.second.expert > 1; });
  EXPECT_EQ(std::ssize(met), pairs - impossible);
}

}  // namespace
}  // namespace ingot::test
