// Ops on the parts of tensors that the members of a tensor group have.
#include "ops/fused_op.h"
#include "ops/gemm.h"
#include "ops/thread_group.h"

namespace ingot::test {
namespace {

using ops::Weight;
using parallel::Cuts;
using parallel::Group;

Weight trained(const at::Tensor& value) {
  return {value, value.new_zeros(value.sizes(), at::kFloat)};
}

at::Tensor own_part(const at::Tensor& x, int64_t dim, const Cuts& cuts, const Group& group) {
  return x.slice(dim, cuts[group.rank()], cuts[group.rank() + 1]);
}

Weight own_rows(const Weight& weight, const Cuts& cuts, const Group& group) {
  return {own_part(weight.value, 0, cuts, group), own_part(weight.grad, 0, cuts, group)};
}

TEST_P(FusedOp, ALossOverPartsOfTheHeadEqualsTheWhole) {
  const Cuts cuts{0, 1, 40, 67};
  const auto x = sample({70, 12}, 1, type());
  const auto targets = tensors::indices(70, device()) * 5 % 67;
  const auto& reference = ops::op_set(ops::Kernels::kReference, device());
  for (const ops::LossOptions& options : {ops::LossOptions{0.5, 0, 32}, {0.25, 0.1, 512, 3}}) {
    const Weight whole = trained(sample({67, 12}, 2, type()) * 4);
    const auto loss_and_grad = [&](const ops::OpSet& set, const Weight& head, const auto& cut) {
      const auto input = ops::leaf(x);
      const ops::HeadLoss loss = set.head_loss(input, head, targets, cut);
      const auto grads =
          ops::backpropagate({loss.objective}, {loss.objective.new_ones({})}, {input});
      return std::pair(loss, grads[0].to(at::kFloat));
    };
    const auto [want, want_grad] = loss_and_grad(reference, whole, options);
    for (const ops::OpSet* set : {&op_set(), &reference}) {
      const Weight head = trained(whole.value);
      std::vector<std::pair<ops::HeadLoss, at::Tensor>> got(3);
      ThreadGroup::run(3, [&](Group& group) {
        auto cut = options;
        cut.spread = &group;
        cut.first_id = cuts[group.rank()];
        got[group.rank()] = loss_and_grad(*set, own_rows(head, cuts, group), cut);
      });
      EXPECT_TRUE(close(got[0].first.losses, want.losses, tolerance(at::kFloat)));
      EXPECT_TRUE(close(got[0].first.objective, want.objective, tolerance(at::kFloat)));
      EXPECT_TRUE(got[0].first.sums.equal(got[2].first.sums));
      EXPECT_TRUE(
          close(got[0].second + got[1].second + got[2].second, want_grad, tolerance(type())));
      EXPECT_TRUE(close(head.grad, whole.grad, tolerance(type())));
    }
  }
}

TEST_P(FusedOp, ANormOverPartsOfTheChannelsEqualsTheWhole) {
  const Cuts cuts{0, 5, 24};
  const auto x = sample({9, 24}, 1, type());
  const auto out_grad = sample({9, 24}, 2, type());
  // Both outputs, then the gradients of the input, the gain and the projection.
  const auto results = [&](const Cuts& parts) {
    const Weight gain = trained(sample({24}, 3, at::kFloat));
    const Weight weight = trained(sample({24, 24}, 4, type()));
    Tensors found{x.new_zeros(x.sizes()), x.new_zeros(x.sizes()), x.new_zeros({2, 9, 24})};
    ThreadGroup::run(std::ssize(parts) - 1, [&](Group& group) {
      const auto own = [&](const at::Tensor& all) { return own_part(all, 1, parts, group); };
      const int64_t width = own(x).size(1);
      const ops::Norm norm{.gain = own_rows(gain, parts, group),
                           .eps = 0.01,
                           .type = type(),
                           .spread = group.size() > 1 ? &group : nullptr,
                           .spread_width = 24};
      const auto in = ops::leaf(x);
      const Tensors outputs{
          op_set().add_norm(own(in).to(at::kFloat), {}, norm).normed,
          op_set().project_heads(in, {own_rows(weight, parts, group)},
                                 {{{.width = width, .norm = norm, .group = width}}})[0]};
      const auto grads = ops::backpropagate(outputs, {own(out_grad), own(out_grad)}, {in});
      for (const int index : {0, 1}) own(found[index]).copy_(outputs[index].detach());
      found[2][group.rank()].copy_(grads[0]);
    });
    return Tensors{found[0], found[1], found[2].sum(0), gain.grad, weight.grad};
  };
  const Tensors want = results({0, 24});
  const Tensors got = results(cuts);
  for (size_t index = 0; index < want.size(); ++index) {
    EXPECT_TRUE(close(got[index], want[index], tolerance(type()))) << "result " << index;
  }
}

TEST_P(FusedOp, DropoutOfAPartDropsWhatThatOfTheWholeDoes) {
  const auto x = sample({3 * 11, 50}, 1, type());
  const auto seeds = tensors::indices(3, device());
  for (const auto dropout : {op_set().dropout.function, ops::dropout_reference}) {
    const auto whole = dropout(x, {0.3, seeds});
    for (const auto& [first, end, column] : {std::tuple{7, 30, 0}, {0, 33, 13}, {33, 33, 5}}) {
      const auto part = [&](const at::Tensor& all) {
        return all.slice(0, first, end).slice(1, column);
      };
      EXPECT_TRUE(dropout(part(x), {0.3, seeds, /*length=*/11, first, column}).equal(part(whole)));
    }
  }
}

TEST_P(FusedOp, AttentionOfSomeHeadsDropsWhatThatOfAllDoes) {
  const cases::Attending sizes{
      .rows = 2, .length = 20, .heads = {2, 1, 8}, .dropout = 0.3, .first_head = 2};
  expect_matches_reference(cases::attention(sizes, type()));
  const auto attend = [&](int64_t first_head) {
    const auto x = sample({40, 32}, 1, type()).slice(1, 8 * first_head);
    const ops::Dropout dropout{
        .rate = 0.3, .seeds = tensors::indices(2, device()), .first_column = first_head};
    return op_set().attention({x, x, x}, {8, 0.25, 0, dropout}, sizes.mask(device()));
  };
  EXPECT_TRUE(close(attend(3), attend(0).slice(1, 24), tolerance(type())));
}

TEST_P(FusedOp, OpsTakeAPartWithoutTokens) {
  constexpr cases::Heads kHeads{2, 1, 8, 1, 3};
  for (const ops::OpCase& test :
       {cases::embedding(0, 5, 8), cases::dropout(0, 8, type()), cases::adapted_linear(0, type()),
        cases::activate(0, 8, ops::Activation::kSilu, type()), cases::qkv_rotary(0, kHeads, type()),
        cases::shaped_heads(0, kHeads, /*interleaved=*/true, type())}) {
    expect_matches_reference(test);
  }
  const auto table = tensors::zeros({3, 8}, at::kBFloat16, device());
  const Weight weight{table, table.clone()};
  const auto rows = op_set().embedding(tensors::indices(0, device()), weight);
  ops::backpropagate({rows}, {rows.detach()}, {});
  EXPECT_TRUE(weight.grad.equal(table));
  const auto product = table.new_ones({3, 3}, type());
  ops::gemm_into(product, product.new_empty({3, 0}), product.new_empty({0, 3}));
  EXPECT_FALSE(product.any().item<bool>());
}

}  // namespace
}  // namespace ingot::test
