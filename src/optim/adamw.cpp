// AdamW (Loshchilov and Hutter), as torch.optim.AdamW computes it.
#include "optim/algorithm.h"

namespace ingot::optim {
namespace {

void apply(const Span& span, const Update& update, const ops::OpSet& ops) {
  const Hyper& hyper = span.hyper;
  ops.adamw(span.buffers, span.state[0], span.state[1],
            {
                .lr = hyper.lr.value() * update.rate_factor,
                .beta1 = hyper.betas[0],
                .beta2 = hyper.betas[1],
                .eps = hyper.eps,
                .weight_decay = hyper.weight_decay,
                .count = update.count,
                .grad_scale = update.grad_scale,
            });
}

}  // namespace

Algorithm adamw() { return {.name = "adamw", .state = {"m", "v"}, .apply = apply}; }

}  // namespace ingot::optim
