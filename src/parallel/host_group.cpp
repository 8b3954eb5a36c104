#include "parallel/host_group.h"

#include <algorithm>

#include "base/activity.h"
#include "parallel/host/collectives.h"
#include "parallel/host/watch.h"

namespace ingot::parallel {
namespace {

std::byte* bytes_of(const at::Tensor& host) {
  TORCH_CHECK(host.is_contiguous(), "a collective needs adjacent elements, not ", host.strides());
  return static_cast<std::byte*>(host.data_ptr());
}

CutBuffer cut(const at::Tensor& host, Cuts cuts) {
  TORCH_CHECK(cuts.back() == host.numel(), "cuts of ", cuts.back(), " elements for ", host.numel());
  const at::ScalarType type = host.scalar_type();
  if (type == at::kFloat) return {bytes_of(host), Element::kFp32, std::move(cuts)};
  if (type == at::kDouble) return {bytes_of(host), Element::kFp64, std::move(cuts)};
  if (type == at::kBFloat16) return {bytes_of(host), Element::kBf16, std::move(cuts)};
  for (int64_t& at : cuts) at *= host.element_size();
  return {bytes_of(host), Element::kByte, std::move(cuts)};
}

class HostGroup final : public Group {
 public:
  HostGroup(Watch& watch, std::vector<int> ranks) : watch_(&watch), members_{std::move(ranks), 0} {
    members_.own = std::ranges::find(members_.ranks, courier().rank()) - members_.ranks.begin();
  }

  int64_t rank() const override { return static_cast<int64_t>(members_.own); }
  int64_t size() const override { return std::ssize(members_.ranks); }

  Pending all_gather(const at::Tensor& whole, const Cuts& cuts) override {
    const auto host = whole.cpu();
    return start("all-gather", {{whole, host}}, [this, buffer = cut(host, cuts)] {
      parallel::all_gather(courier(), members_, buffer);
    });
  }

  Pending reduce_scatter(const at::Tensor& whole, const Cuts& cuts) override {
    const auto host = whole.cpu();
    return start("reduce-scatter", {{whole, host}}, [this, buffer = cut(host, cuts)] {
      parallel::reduce_scatter(courier(), members_, buffer, Reduction::kSum);
    });
  }

  Pending all_reduce(const at::Tensor& flat, Reduction reduction) override {
    const auto host = flat.cpu();
    return start("all-reduce", {{flat, host}},
                 [this, reduction, buffer = cut(host, even_cuts(host.numel(), size()))] {
                   parallel::reduce_scatter(courier(), members_, buffer, reduction);
                   parallel::all_gather(courier(), members_, buffer);
                 });
  }

  Pending exchange(const std::vector<Parcel>& sends, const std::vector<Parcel>& receives) override {
    std::vector<Staged> staged;
    const auto transfers = [&](const std::vector<Parcel>& parcels, bool returns) {
      std::vector<Transfer> list;
      for (const auto& [member, tensor] : parcels) {
        const auto host = tensor.cpu();
        staged.push_back({returns ? tensor : host, host});
        list.push_back({members_.ranks[member], {bytes_of(host), host.nbytes()}});
      }
      return list;
    };
    auto job = [this, out = transfers(sends, /*returns=*/false),
                in = transfers(receives, /*returns=*/true)] { courier().exchange(out, in); };
    return start("exchange", std::move(staged), std::move(job));
  }

 private:
  struct Staged {
    at::Tensor tensor;
    at::Tensor host;  // the same, unless that is on a GPU
  };

  Courier& courier() const { return watch_->courier(); }

  Pending start(std::string_view name, std::vector<Staged> staged, std::function<void()> job) {
    // An exception may drop the result without a wait, so the job keeps its own memory.
    const Courier::Ticket ticket =
        courier().submit([job = std::move(job), kept = staged]() mutable {
          job();
          kept.clear();
        });
    return Pending([watch = watch_, name, ticket, staged = std::move(staged)] {
      const Activity activity(name);
      watch->wait(ticket, name);
      for (const auto& [tensor, host] : staged) {
        if (!tensor.is_cpu()) tensor.copy_(host);
      }
    });
  }

  Watch* watch_;
  Members members_;
};

}  // namespace

std::shared_ptr<Group> make_host_group(Watch& watch, std::vector<int> ranks) {
  if (ranks.size() == 1) return std::make_shared<Group>();
  return std::make_shared<HostGroup>(watch, std::move(ranks));
}

}  // namespace ingot::parallel
