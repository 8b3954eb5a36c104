#include "optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot::optim {

Optimizer::Optimizer(const OptimConfig& config, const params::Store& store, const ops::OpSet& ops)
    : ops_(&ops) {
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
    Span& span = spans_.emplace_back(Span{
        .buffers = store.units()[first->unit].view(first->offset, {size}),
        .hyper = config.hyper_of(first->spec),
    });
    for (const auto& name : algorithm_named(span.hyper.name).state) {
      const auto& flat = span.state.emplace_back(span.buffers.master.new_zeros({size}));
      for (const auto& member : members) {
        const auto piece = flat.narrow(0, member.offset - first->offset, member.spec.size());
        state_.emplace_back(member.spec.name + "/" + name, piece.view(member.spec.shape));
      }
    }
    first = end;
  }
}

double Optimizer::gradient_norm() const {
  const auto squares = spans_.front().buffers.grad.new_zeros({}, at::kDouble);
  for (const auto& span : spans_) squares.add_(ops_->sum_squares(span.buffers.grad));
  return std::sqrt(squares.item<double>());
}

void Optimizer::apply(const Update& update) {
  for (const auto& span : spans_) algorithm_named(span.hyper.name).apply(span, update, *ops_);
}

double state_bytes(const OptimConfig& config, const std::vector<params::UnitSpec>& units) {
  double bytes = 0;
  for (const auto& unit : units) {
    for (const auto& spec : unit) {
      const size_t buffers = algorithm_named(config.hyper_of(spec).name).state.size();
      bytes += static_cast<double>(spec.size()) * static_cast<double>(buffers * sizeof(float));
    }
  }
  return bytes;
}

}  // namespace ingot::optim
