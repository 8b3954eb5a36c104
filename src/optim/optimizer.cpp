#include "optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "optim/narrow_update.h"

namespace ingot::optim {
namespace {

at::ScalarType state_type(const Hyper& hyper, at::ScalarType weight_type) {
  if (!hyper.state_dtype) return weight_type;
  return hyper.state_dtype == StateType::kFp32 ? at::kFloat : at::kBFloat16;
}

std::vector<std::string> state_names(const Hyper& hyper, at::ScalarType weight_type) {
  auto names = algorithm_named(hyper.name).state;
  if (hyper.rounding == Rounding::kKahan && weight_type != at::kFloat)
    names.emplace_back(kCarryState);
  return names;
}

bool is_narrow(const Span& span) {
  const at::ScalarType weight_type = span.buffers.master.scalar_type();
  return weight_type != at::kFloat || state_type(span.hyper, weight_type) != at::kFloat;
}

}  // namespace

Optimizer::Optimizer(const OptimConfig& config, const params::Store& store, const ops::OpSet& ops,
                     uint64_t seed)
    : ops_(&ops), seed_(seed) {
  const Activity activity("optimizer state");
  const at::ScalarType weight_type = store.options().weight_type;
  const auto kind_of = [&](const params::Parameter& parameter) {
    return std::tuple(parameter.unit, config.group_of(parameter.spec), parameter.spec.shape.size());
  };
  const auto& parameters = store.parameters();
  for (auto first = parameters.begin(); first != parameters.end();) {
    const auto end = std::find_if(
        first, parameters.end(),
        [&, kind = kind_of(*first)](const auto& other) { return kind_of(other) != kind; });
    const std::span members(first, end);
    const int64_t size = members.back().offset + members.back().spec.size() - first->offset;
    const Hyper hyper = config.hyper_of(first->spec);
    const auto names = state_names(hyper, weight_type);
    Run& run = runs_.emplace_back(
        Run{{.buffers = store.units()[first->unit].view(first->offset, {size}), .hyper = hyper}});
    while (run.whole.state.size() < names.size()) {
      run.whole.state.push_back(
          run.whole.buffers.master.new_zeros({size}, state_type(hyper, weight_type)));
    }
    for (const auto& member : members) {
      const int64_t offset = member.offset - first->offset;
      Span own{.buffers = run.whole.buffers.view(offset, {member.spec.size()}), .hyper = hyper};
      for (size_t index = 0; index < names.size(); ++index) {
        own.state.push_back(run.whole.state[index].narrow(0, offset, member.spec.size()));
        state_.emplace_back(member.spec.name + "/" + names[index],
                            own.state.back().view(member.spec.shape));
      }
      run.members.emplace_back(member.spec.name, std::move(own));
    }
    first = end;
  }
}

GradientCheck Optimizer::check_gradients() const {
  const auto squares = runs_.front().whole.buffers.grad.new_zeros({}, at::kDouble);
  for (const Run& run : runs_) squares.add_(ops_->sum_squares(run.whole.buffers.grad));
  GradientCheck check{.norm = std::sqrt(squares.item<double>())};
  if (std::isfinite(check.norm)) return check;

  double sum = 0;
  for (const Run& run : runs_) {
    for (const auto& [name, span] : run.members) {
      const auto own = ops_->sum_squares(span.buffers.grad).item<double>();
      if (!std::isfinite(own) && span.hyper.skip_nonfinite) {
        check.skipped.push_back(name);
        continue;
      }
      if (!std::isfinite(own) && check.bad_tensor.empty()) check.bad_tensor = name;
      sum += own;
    }
  }
  check.norm = std::sqrt(sum);
  return check;
}

int64_t Optimizer::missed(const std::string& name) const {
  const auto found = missed_steps.find(name);
  return found == missed_steps.end() ? 0 : found->second;
}

void Optimizer::apply(const StepUpdate& update) {
  const auto is_skipped = [&](const std::string& name) {
    return std::ranges::find(update.skipped, name) != update.skipped.end();
  };
  const auto update_of = [&](const std::string& name) {
    return Update{update.step - missed(name), update.rate_factor, update.grad_scale};
  };
  for (const Run& run : runs_) {
    const Algorithm& algorithm = algorithm_named(run.whole.hyper.name);
    const std::string& leader = run.members.front().first;
    const bool in_step = std::ranges::all_of(run.members, [&](const auto& member) {
      return !is_skipped(member.first) && missed(member.first) == missed(leader);
    });
    if (in_step && !is_narrow(run.whole)) {
      algorithm.apply(run.whole, update_of(leader), *ops_);
      continue;
    }
    for (const auto& [name, span] : run.members) {
      if (is_skipped(name)) {
        ++missed_steps[name];
      } else if (is_narrow(span)) {
        const auto random = Random(seed_, "rounding").fork(update.step).fork(name);
        apply_narrow(algorithm, span, update_of(name), random, *ops_);
      } else {
        algorithm.apply(span, update_of(name), *ops_);
      }
    }
  }
}

double state_bytes(const OptimConfig& config, const std::vector<params::UnitSpec>& units,
                   at::ScalarType weight_type) {
  double bytes = 0;
  for (const auto& unit : units) {
    for (const auto& spec : unit) {
      const Hyper hyper = config.hyper_of(spec);
      const size_t each =
          state_names(hyper, weight_type).size() * c10::elementSize(state_type(hyper, weight_type));
      bytes += static_cast<double>(spec.size()) * static_cast<double>(each);
    }
  }
  return bytes;
}

}  // namespace ingot::optim
