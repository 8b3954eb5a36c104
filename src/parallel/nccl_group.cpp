#include "parallel/nccl_group.h"

#ifdef USE_C10D_NCCL

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <torch/csrc/distributed/c10d/HashStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "base/activity.h"
#include "parallel/host/launch.h"
#include "parallel/host/watch.h"
#include "parallel/host_group.h"
#include "parallel/parallel_config.h"
#include "parallel/sentry.h"
#include "parallel/side_stream.h"

namespace ingot::parallel {
namespace {

constexpr std::string_view kConnecting = "NCCL's start";

/// All that ProcessGroupNCCL wants of a store is to pass one id from the first member to the rest.
class IdRelay final : public c10d::HashStore {
 public:
  IdRelay(Watch& watch, std::vector<int> ranks) : watch_(&watch), ranks_(std::move(ranks)) {}

  void set(const std::string& /*key*/, const std::vector<uint8_t>& id) override {
    std::vector<uint8_t> own = id;
    std::vector<Transfer> sends;
    for (const int rank : std::span(ranks_).subspan(1)) {
      sends.push_back({rank, std::as_writable_bytes(std::span(own))});
    }
    exchange(sends, {});
  }

  std::vector<uint8_t> get(const std::string& /*key*/) override {
    std::vector<uint8_t> id(NCCL_UNIQUE_ID_BYTES);
    exchange({}, {{ranks_.front(), std::as_writable_bytes(std::span(id))}});
    return id;
  }

 private:
  void exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives) {
    Courier& courier = watch_->courier();
    watch_->wait(courier.submit([&] { courier.exchange(sends, receives); }), kConnecting);
  }

  Watch* watch_;
  std::vector<int> ranks_;
};

void configure_nccl(const Watch& watch) {
  // This leaves out LibTorch's watchdog, which would abort with a timeout of its own. Nothing here
  // calls the `wait` that it makes block.
  ::setenv("TORCH_NCCL_BLOCKING_WAIT", "1", /*replace=*/1);
  ::setenv("TORCH_FR_BUFFER_SIZE", "0", /*replace=*/0);
  // Groups work side by side, and deadlock unless every GPU starts their kernels in one order. This
  // makes it the order of the calls.
  ::setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", /*replace=*/0);
  // One id, however many members there are.
  ::setenv("TORCH_NCCL_RANKS_PER_ROOT", fmt::to_string(kMostRanks).c_str(), /*replace=*/1);
  if (std::ranges::count(watch.hosts, watch.hosts.front()) == std::ssize(watch.hosts)) {
    ::setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  }
}

/// Has the collective run on the current stream, and leave the care of its tensors to the caller.
template <class Options>
Options on_current_stream(Options options = {}) {
  options.asyncOp = false;
  return options;
}

std::vector<int64_t> piece_sizes(const Cuts& cuts) {
  std::vector<int64_t> sizes(cuts.size() - 1);
  std::transform(cuts.begin() + 1, cuts.end(), cuts.begin(), sizes.begin(), std::minus());
  return sizes;
}

bool is_even(const Cuts& cuts) {
  const auto sizes = piece_sizes(cuts);
  return std::ranges::count(sizes, sizes.front()) == std::ssize(sizes);
}

class NcclGroup final : public Group {
 public:
  NcclGroup(Watch& watch, const std::vector<int>& ranks, at::Device gpu)
      : courier_(&watch.courier()),
        host_(make_host_group(watch, ranks)),
        stream_(gpu, /*urgent=*/true),
        sentry_(new Sentry(watch, gpu)) {
    configure_nccl(watch);
    nccl_ = c10::make_intrusive<c10d::ProcessGroupNCCL>(
        c10::make_intrusive<IdRelay>(watch, ranks), static_cast<int>(rank()),
        static_cast<int>(size()),
        c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true));
    // Now, because it takes all members, and the first call may be an exchange among a few.
    start(kConnecting, {}, [&] { nccl_->eagerConnectSingleDevice(gpu); }).wait();
  }

  int64_t rank() const override { return host_->rank(); }
  int64_t size() const override { return host_->size(); }

  Pending all_gather(const at::Tensor& whole, const Cuts& cuts) override {
    if (!is_for_nccl(whole)) return host_->all_gather(whole, cuts);
    return start("all-gather", {whole}, [&] { gather(whole, cuts); });
  }

  Pending reduce_scatter(const at::Tensor& whole, const Cuts& cuts) override {
    if (!is_for_nccl(whole)) return host_->reduce_scatter(whole, cuts);
    return start("reduce-scatter", {whole}, [&] { scatter_sums(whole, cuts); });
  }

  Pending all_reduce(const at::Tensor& flat, Reduction reduction) override {
    if (!is_for_nccl(flat)) return host_->all_reduce(flat, reduction);
    return start("all-reduce", {flat}, [&] {
      if (reduction == Reduction::kSum && flat.scalar_type() == at::kBFloat16) {
        const Cuts cuts = even_cuts(flat.numel(), size());
        scatter_sums(flat, cuts);
        gather(flat, cuts);
        return;
      }
      auto options = on_current_stream<c10d::AllreduceOptions>();
      options.reduceOp = reduction == Reduction::kSum ? c10d::ReduceOp::SUM : c10d::ReduceOp::MAX;
      std::vector<at::Tensor> tensors{flat};
      nccl_->allreduce(tensors, options);
      courier_->count_sent(2 * bytes_of(flat) * (size() - 1) / size());
    });
  }

  Pending exchange(const std::vector<Parcel>& sends, const std::vector<Parcel>& receives) override {
    std::vector<at::Tensor> tensors;
    const auto by_host = [&](std::vector<Parcel> parcels) {
      std::erase_if(parcels, [&](const Parcel& parcel) {
        if (is_for_nccl(parcel.tensor)) tensors.push_back(parcel.tensor);
        return is_for_nccl(parcel.tensor);
      });
      return parcels;
    };
    Pending of_host = host_->exchange(by_host(sends), by_host(receives));
    if (tensors.empty()) return of_host;
    Pending of_nccl = start("exchange", std::move(tensors), [&] { pass(sends, receives); });
    return Pending([of_host, of_nccl]() mutable {
      of_nccl.wait();
      of_host.wait();
    });
  }

 private:
  static bool is_for_nccl(const at::Tensor& tensor) {
    return tensor.is_cuda() && tensor.numel() > 0;
  }

  static int64_t bytes_of(const at::Tensor& tensor) {
    return static_cast<int64_t>(tensor.nbytes());
  }

  /// Under another name, or autograd would take a write for a change of what it has saved.
  static at::Tensor flattened(const at::Tensor& whole, const Cuts& cuts) {
    TORCH_CHECK(cuts.back() == whole.numel(), "cuts of ", cuts.back(), " elements for ",
                whole.numel());
    return whole.variable_data().view(-1);
  }

  static at::Tensor piece(const at::Tensor& whole, const Cuts& cuts, int64_t member) {
    return whole.slice(0, cuts[member], cuts[member + 1]);
  }

  Pending start(std::string_view name, std::vector<at::Tensor> tensors,
                const std::function<void()>& launch) {
    const Activity activity(name);
    stream_.follow();
    auto mark = sentry_->guard(name, [&] {
      stream_.run(launch);
      return stream_.mark();
    });
    return joining(std::move(mark), std::move(tensors));
  }

  /// NCCL's own gather and scatter take only equal pieces. Others get a call each, all in one
  /// launch.
  template <class Call>
  void for_pieces(const at::Tensor& whole, const Cuts& cuts, const Call& call) {
    nccl_->startCoalescing();
    for (int64_t member = 0; member < size(); ++member) {
      std::vector<at::Tensor> tensors{piece(whole, cuts, member)};
      if (tensors.front().numel() > 0) call(tensors, member);
    }
    nccl_->endCoalescing();
  }

  void gather(const at::Tensor& buffer, const Cuts& cuts) {
    at::Tensor whole = flattened(buffer, cuts);
    at::Tensor own = piece(whole, cuts, rank());
    courier_->count_sent(bytes_of(own) * (size() - 1));
    if (is_even(cuts)) {
      nccl_->_allgather_base(whole, own, on_current_stream<c10d::AllgatherOptions>());
      return;
    }
    for_pieces(whole, cuts, [&](std::vector<at::Tensor>& tensors, int64_t member) {
      nccl_->broadcast(tensors, on_current_stream(c10d::BroadcastOptions{.rootRank = member}));
    });
  }

  void scatter_sums(const at::Tensor& buffer, const Cuts& cuts) {
    at::Tensor whole = flattened(buffer, cuts);
    at::Tensor own = piece(whole, cuts, rank());
    courier_->count_sent(bytes_of(whole) - bytes_of(own));
    if (whole.scalar_type() == at::kBFloat16) {
      // NCCL would round after each member. ATen sums in fp32, and rounds once.
      at::Tensor shares = own.new_empty({size() * own.numel()});
      std::vector<int64_t> received(size(), own.numel());
      std::vector<int64_t> sent = piece_sizes(cuts);
      nccl_->alltoall_base(shares, whole, received, sent,
                           on_current_stream<c10d::AllToAllOptions>());
      at::sum_out(own, shares.view({size(), own.numel()}), /*dim=*/at::IntArrayRef{0});
    } else if (is_even(cuts)) {
      nccl_->_reduce_scatter_base(own, whole, on_current_stream<c10d::ReduceScatterOptions>());
    } else {
      for_pieces(whole, cuts, [&](std::vector<at::Tensor>& tensors, int64_t member) {
        nccl_->reduce(tensors, on_current_stream(c10d::ReduceOptions{.rootRank = member}));
      });
    }
  }

  void pass(const std::vector<Parcel>& sends, const std::vector<Parcel>& receives) {
    const auto post = [&](const std::vector<Parcel>& parcels, const auto& call) {
      for (const auto& [member, tensor] : parcels) {
        std::vector<at::Tensor> tensors{tensor};
        if (is_for_nccl(tensor)) std::invoke(call, *nccl_, tensors, static_cast<int>(member), 0);
      }
    };
    nccl_->startCoalescing();
    post(sends, &c10d::Backend::send);
    post(receives, &c10d::Backend::recv);
    // These always run on LibTorch's own stream, which the current one now waits for.
    nccl_->endCoalescing()->synchronize();
    for (const Parcel& parcel : sends) {
      if (is_for_nccl(parcel.tensor)) courier_->count_sent(bytes_of(parcel.tensor));
    }
  }

  Courier* courier_;
  std::shared_ptr<Group> host_;
  SideStream stream_;
  Sentry* sentry_;
  c10::intrusive_ptr<c10d::Backend> nccl_;
};

}  // namespace

std::string gpu_identity(at::Device gpu) {
  const char* host = std::getenv("NCCL_HOSTID");
  const auto& uuid = at::cuda::getDeviceProperties(gpu.index())->uuid.bytes;
  return (host == nullptr ? host_name() : host) + std::string(std::begin(uuid), std::end(uuid));
}

std::shared_ptr<Group> make_nccl_group(Watch& watch, const std::vector<int>& ranks,
                                       at::Device gpu) {
  return std::make_shared<NcclGroup>(watch, ranks, gpu);
}

}  // namespace ingot::parallel

#else

namespace ingot::parallel {

std::string gpu_identity(at::Device /*gpu*/) { TORCH_CHECK(false, "this build has no CUDA"); }

std::shared_ptr<Group> make_nccl_group(Watch& /*watch*/, const std::vector<int>& /*ranks*/,
                                       at::Device /*gpu*/) {
  TORCH_CHECK(false, "this build has no CUDA");
}

}  // namespace ingot::parallel

#endif
