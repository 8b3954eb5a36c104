#include <ATen/TensorOperators.h>
#include <ATen/ops/mul.h>

#include "ops/spread.h"
#include "optim/task.h"
#include "optim/widening.h"
#include "params/tensors.h"

namespace ingot::optim {
namespace {

/// Of the tensors that one rank works on at once, unless one alone has more.
constexpr int64_t kWaveElements = int64_t{1} << 24;

/// Some tensors of each owner, on their way from gradients to moved weights.
class Wave {
 public:
  explicit Wave(const params::Store& store)
      : groups_(&store.options().groups), device_(store.options().home()) {}

  void add(const Task& task) { items_.push_back({&task}); }

  /// An owner takes the gradient from the ranks of its own replica.
  void start_gather() {
    const int64_t shards = groups_->shard->size();
    std::vector<parallel::Parcel> sends;
    std::vector<parallel::Parcel> receives;
    for (Item& item : items_) {
      const Subject& subject = item.task->trainee->subject;
      if (subject.owner / shards != groups_->replicate->rank()) continue;
      if (owns(item)) item.whole = tensors::empty({subject.size()}, at::kFloat, device_);
      for_members(item,
                  [&](const params::Parameter& parameter, const Update& update, int64_t offset) {
                    const auto grad = parameter.kept.grad.to(at::kFloat);
                    if (!owns(item)) {
                      sends.push_back({subject.owner, grad * update.grad_scale});
                      return;
                    }
                    for (int64_t shard = 0; shard < shards; ++shard) {
                      auto piece = piece_of(item, parameter, offset, shard);
                      if (shard == groups_->shard->rank()) {
                        at::mul_out(piece, grad, update.grad_scale);
                      } else {
                        receives.push_back({subject.owner / shards * shards + shard, piece});
                      }
                    }
                  });
    }
    pending_ = groups_->all->exchange(sends, receives);
  }

  void compute() {
    pending_.wait();
    std::vector<Item*> own;
    std::vector<double> costs;
    for (Item& item : items_) {
      if (!owns(item)) continue;
      own.push_back(&item);
      costs.push_back(item.task->trainee->subject.cost());
    }
    ops::spread(costs, device_, [&](size_t index) { find_direction(*own[index]); });
  }

  void start_scatter() {
    const int64_t shards = groups_->shard->size();
    std::vector<parallel::Parcel> sends;
    std::vector<parallel::Parcel> receives;
    for (Item& item : items_) {
      for_members(item, [&](const params::Parameter& parameter, const Update&, int64_t offset) {
        if (!owns(item)) {
          item.parts.push_back(tensors::empty(parameter.kept.master.sizes(), at::kFloat, device_));
          receives.push_back({item.task->trainee->subject.owner, item.parts.back()});
          return;
        }
        item.parts.push_back(piece_of(item, parameter, offset, groups_->shard->rank()));
        for (int64_t rank = 0; rank < groups_->all->size(); ++rank) {
          if (rank == groups_->all->rank()) continue;
          sends.push_back({rank, piece_of(item, parameter, offset, rank % shards)});
        }
      });
    }
    pending_ = groups_->all->exchange(sends, receives);
  }

  void descend() {
    pending_.wait();
    for (const Item& item : std::exchange(items_, {})) {
      for (size_t index = 0; index < item.parts.size(); ++index) {
        const Trainee::Member& member = item.task->trainee->members[index];
        const Update& update = item.task->updates[index];
        const double decay = update.lr() * update.hyper.weight_decay.value();
        for_each_piece(member.span(), member.parameter->first, update, Access::kWrite,
                       [&](const Span& span, int64_t offset) {
                         update.ops.descend(
                             span.buffers,
                             item.parts[index].narrow(0, offset, span.buffers.master.numel()),
                             descent_of(span, update, update.lr(), decay));
                       });
      }
    }
  }

 private:
  struct Item {
    const Task* task;
    at::Tensor whole;    // on the owner, flat: the gradient, and then the direction
    ops::Tensors parts;  // of the direction, for the kept elements of each member
  };

  bool owns(const Item& item) const {
    return item.task->trainee->subject.owner == groups_->all->rank();
  }

  /// Calls `visit(parameter, update, its offset in the whole)`.
  template <class Visit>
  static void for_members(const Item& item, const Visit& visit) {
    int64_t offset = 0;
    for (size_t index = 0; index < item.task->updates.size(); ++index) {
      const params::Parameter& parameter = *item.task->trainee->members[index].parameter;
      visit(parameter, item.task->updates[index], offset);
      offset += parameter.spec.size();
    }
  }

  static at::Tensor piece_of(const Item& item, const params::Parameter& parameter, int64_t offset,
                             int64_t shard) {
    return item.whole.slice(0, offset + parameter.cuts[shard], offset + parameter.cuts[shard + 1]);
  }

  void find_direction(Item& item) const {
    const Trainee& trainee = *item.task->trainee;
    const Update& update = item.task->updates.front();
    State moving = trainee.whole;
    State resting;
    for (const StateSpec& spec : trainee.subject.whole_state()) {
      if (spec.on_host) resting.insert(moving.extract(spec.name));
    }
    const State wide = widened(moving, device_);
    resting.insert(wide.begin(), wide.end());
    const auto grad = item.whole.view(trainee.subject.shape);
    item.whole = trainee.subject.algorithm->direction(grad, resting, update).reshape(-1);
    put_back(wide, moving, /*first=*/0, update);
  }

  const parallel::Groups* groups_;
  at::Device device_;
  std::vector<Item> items_;
  parallel::Pending pending_;
};

}  // namespace

void run_whole(const std::vector<Task>& tasks, const params::Store& store) {
  std::vector<Wave> waves;
  std::map<int64_t, std::pair<size_t, int64_t>>
      loads;  // by owner: its last wave, and its elements there
  for (const Task& task : tasks) {
    const Subject& subject = task.trainee->subject;
    auto& [wave, elements] = loads[subject.owner];
    if (elements > 0 && elements + subject.size() > kWaveElements) {
      ++wave;
      elements = 0;
    }
    elements += subject.size();
    if (wave == waves.size()) waves.emplace_back(store);
    waves[wave].add(task);
  }
  if (waves.empty()) return;
  waves.front().start_gather();
  for (size_t wave = 0; wave < waves.size(); ++wave) {
    if (wave + 1 < waves.size()) waves[wave + 1].start_gather();
    waves[wave].compute();
    waves[wave].start_scatter();
    if (wave > 0) waves[wave - 1].descend();
  }
  waves.back().descend();
}

}  // namespace ingot::optim
