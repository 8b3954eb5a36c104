// The optimizers that a program adds through ingot/ingot.h, as algorithms.
#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "ingot/ingot.h"
#include "optim/algorithm.h"
#include "optim/subject.h"

namespace ingot::optim {
namespace {

std::map<std::string, OptimizerTraits>& added_traits() {
  static std::map<std::string, OptimizerTraits> traits;
  return traits;
}

const UpdateRule& added_rule(const Hyper& hyper) {
  return static_cast<const UpdateRule&>(hyper.added.find(hyper.name)->get());
}

class AddedUpdate final : public WeightUpdate {
 public:
  AddedUpdate(at::Tensor grad, const State& state, const Update& update)
      : grad_(std::move(grad)), state_(&state), update_(&update) {}

  at::Tensor grad() const override { return grad_; }
  int64_t count() const override { return update_->count; }

  at::Tensor state(const std::string& name) const override {
    TORCH_CHECK(state_->contains(name), "the optimizer ", update_->hyper.name,
                " asks for the state ", name, ", which its `buffers` does not list");
    return state_->at(name);
  }

 private:
  at::Tensor grad_;
  const State* state_;
  const Update* update_;
};

std::vector<StateSpec> added_state(const Dims& shape, const Hyper& hyper) {
  const auto refuse = [&](std::string cause, std::string fix) {
    throw InputError(
        {.place = "the optimizer " + hyper.name, .cause = std::move(cause), .fix = std::move(fix)});
  };
  const bool elementwise = added_traits().at(hyper.name).elementwise;
  std::set<std::string> taken{kIterate, kCarry};
  std::vector<StateSpec> state;
  for (const auto& [name, size] : added_rule(hyper).buffers(shape)) {
    if (!taken.insert(name).second) {
      refuse(fmt::format("the name of its buffer {:?} is taken", name), "rename the buffer");
    }
    if (elementwise && size != shape) {
      refuse(fmt::format("its buffer {} has the shape {} for a weight of {}", name, size, shape),
             "give it the weight's shape, or do not add the optimizer as elementwise");
    }
    const bool has_own_type = name == kMomentum && hyper.momentum_dtype;
    state.push_back({name, size.empty() && !elementwise ? Dims{1} : size,
                     has_own_type ? hyper.momentum_dtype : hyper.state_dtype});
  }
  return state;
}

at::Tensor added_direction(const at::Tensor& grad, const State& state, const Update& update) {
  const Dims shape = grad.sizes().vec();
  const auto direction = added_rule(update.hyper).direction(AddedUpdate(grad, state, update));
  TORCH_CHECK(direction.defined() && direction.sizes().equals(shape), "the optimizer ",
              update.hyper.name, " must return a direction in the gradient's shape, ",
              at::IntArrayRef(shape));
  return direction.to(grad.device(), at::kFloat).contiguous();
}

void apply_added(const Span& span, const Update& update) {
  const double decay = update.lr() * update.hyper.weight_decay.value();
  update.ops.descend(span.buffers,
                     added_direction(span.buffers.grad * update.grad_scale, span.state, update),
                     descent_of(span, update, update.lr(), decay));
}

double added_cost(const Dims& shape, const Hyper& /*hyper*/) {
  return static_cast<double>(c10::multiply_integers(shape));
}

}  // namespace

Algorithm added_algorithm(extend::Instance instance) {
  const OptimizerTraits& traits = added_traits().at(instance.name());
  Algorithm algorithm{.name = instance.name(),
                      .default_rate = [factor = traits.rate](double rate) { return factor * rate; },
                      .weight_decay = traits.weight_decay,
                      .adam_like = traits.adam_like,
                      .takes_all = !traits.matrices_only,
                      .state = added_state,
                      .apply = traits.elementwise ? apply_added : nullptr,
                      .direction = traits.elementwise ? nullptr : added_direction,
                      .cost = added_cost};
  for (const auto& key : config::Keys::of(instance).list()) {
    algorithm.keys.push_back(instance.name() + "." + key.name);
  }
  return algorithm;
}

}  // namespace ingot::optim

void ingot::detail::add_optimizer(const std::string& name, const UpdateRule& defaults,
                                  CopyExtension copy, const OptimizerTraits& traits) {
  extend::added_optimizers().all.emplace_back(name, defaults, copy);
  optim::added_traits()[name] = traits;
}
