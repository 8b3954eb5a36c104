#include "ops/device.h"
#include "ops/kernel_choice.h"
#include "ops/spread.h"
#include "optim/assembly.h"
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
      : ranks_(store.options().groups.all.get()), device_(store.options().home()) {}

  void add(const Task& task) {
    Item& item = items_.emplace_back(Item{&task});
    for (const Trainee::Member& member : task.trainee->members) {
      item.assemblies.emplace_back(*member.parameter, task.trainee->subject.owner, ranks_->rank());
    }
  }

  void start_gather() {
    Assembly::Parcels parcels;
    for (Item& item : items_) {
      if (owns(item))
        item.whole = tensors::empty({item.task->trainee->subject.size()}, at::kFloat, device_);
      for_members(item, [&](size_t index, const at::Tensor& whole) {
        item.assemblies[index].start_gather(item.task->updates[index].grad_scale, whole, parcels);
      });
    }
    pending_ = ranks_->exchange(parcels.sends, parcels.receives);
  }

  void compute() {
    pending_.wait();
    std::vector<Item*> own;
    std::vector<double> costs;
    std::map<std::string, std::vector<Item*>> batches;  // by algorithm
    for (Item& item : items_) {
      if (!owns(item)) continue;
      for_members(item, [&](size_t index, const at::Tensor& whole) {
        item.assemblies[index].finish_gather(whole);
      });
      if (is_batched(item)) {
        batches[algorithm_of(item)->name].push_back(&item);
        continue;
      }
      own.push_back(&item);
      costs.push_back(item.task->trainee->subject.cost());
    }
    ops::spread(costs, device_, [&](size_t index) { find_directions({own[index]}); });
    for (const auto& [name, batch] : batches) find_directions(batch);
  }

  void start_scatter() {
    Assembly::Parcels parcels;
    for (Item& item : items_) {
      for_members(item, [&](size_t index, const at::Tensor& whole) {
        item.parts.push_back(item.assemblies[index].start_scatter(whole, parcels));
      });
    }
    pending_ = ranks_->exchange(parcels.sends, parcels.receives);
  }

  void descend() {
    pending_.wait();
    for (const Item& item : std::exchange(items_, {})) {
      for (size_t index = 0; index < item.parts.size(); ++index) {
        const Trainee::Member& member = item.task->trainee->members[index];
        const Update& update = item.task->updates[index];
        const double decay = update.lr() * update.hyper.weight_decay.value();
        for_each_piece(member.span(), member.parameter->first_index(), update, Access::kWrite,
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
    std::vector<Assembly> assemblies;  // of each member
    at::Tensor whole;                  // on the owner, flat: the gradient, and then the direction
    ops::Tensors parts;                // of the direction, for the kept elements of each member
  };

  bool owns(const Item& item) const { return item.task->trainee->subject.owner == ranks_->rank(); }

  /// Calls `visit(a member's index, its rows of the whole if this rank has that)`.
  template <class Visit>
  static void for_members(const Item& item, const Visit& visit) {
    const auto& members = item.task->trainee->subject.members;
    int64_t offset = 0;
    for (size_t index = 0; index < members.size(); ++index) {
      visit(index, item.whole.defined() ? item.whole.narrow(0, offset, members[index].size())
                                        : item.whole);
      offset += members[index].size();
    }
  }

  static const Algorithm* algorithm_of(const Item& item) {
    return item.task->trainee->subject.algorithm;
  }

  /// On a GPU with bf16. A CPU gains nothing, and a matrix's bits would depend on its owner's
  /// others.
  bool is_batched(const Item& item) const {
    return algorithm_of(item)->directions != nullptr && ops::takes_gpu_kernels(item.whole) &&
           (device_.is_cpu() || ops::has_native_bf16(device_));
  }

  /// Of one item, or of a batch with one algorithm.
  void find_directions(const std::vector<Item*>& items) const {
    std::vector<Whole> tensors;
    std::vector<std::pair<State, State>> wide_and_kept;
    for (const Item* item : items) {
      const Trainee& trainee = *item->task->trainee;
      State moving = trainee.whole;
      State resting;
      for (const StateSpec& spec : trainee.subject.whole_state()) {
        if (spec.on_host) resting.insert(moving.extract(spec.name));
      }
      const State wide = widened(moving, device_);
      resting.insert(wide.begin(), wide.end());
      wide_and_kept.emplace_back(wide, moving);
      tensors.push_back(
          {item->whole.view(trainee.subject.shape), resting, &item->task->updates.front()});
    }
    const Algorithm& algorithm = *algorithm_of(*items[0]);
    const auto& [grad, state, update] = tensors[0];
    const auto directions = is_batched(*items[0])
                                ? algorithm.directions(tensors)
                                : ops::Tensors{algorithm.direction(grad, state, *update)};
    for (size_t index = 0; index < items.size(); ++index) {
      items[index]->whole = directions[index].reshape(-1);
      const auto& [wide, kept] = wide_and_kept[index];
      put_back(wide, kept, /*first=*/0, *tensors[index].update);
    }
  }

  parallel::Group* ranks_;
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
