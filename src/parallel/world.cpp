#include "parallel/world.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>
#include <numeric>
#include <set>

#include "base/activity.h"
#include "base/console.h"
#include "parallel/agent_store.h"
#include "parallel/groups.h"
#include "parallel/host/collectives.h"
#include "parallel/host/launch.h"
#include "parallel/host/mpi.h"
#include "parallel/host/tcp.h"
#include "parallel/host/watch.h"
#include "parallel/host_group.h"
#include "parallel/nccl_group.h"

namespace ingot::parallel {
namespace {

/// What a rank shares after an exception. No text has this size.
constexpr double kFailed = -1;

std::vector<int> ranks_below(int64_t count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

std::unique_ptr<Transport> connect(const Launch& launch, const Timeouts& timeouts) {
  if (launch.way == Launch::Way::kMpi) return start_mpi();
  const auto store = launch.way == Launch::Way::kAgentStore
                         ? open_agent_store(launch.leader, timeouts.start)
                         : nullptr;
  return start_tcp(launch.rank, meet(launch, store.get()));
}

/// Fills in the other ranks' pieces.
void gather_in_place(Watch* watch, const CutBuffer& buffer) {
  if (watch == nullptr) return;
  constexpr std::string_view kName = "all-gather";
  const Activity activity(kName);
  Courier& courier = watch->courier();
  const Members members{ranks_below(courier.size()), static_cast<size_t>(courier.rank())};
  watch->wait(courier.submit([&] { all_gather(courier, members, buffer); }), kName);
}

}  // namespace

Table Table::every(int64_t stride) const {
  Table some;
  for (size_t row = 0; row < rows.size(); row += stride) some.rows.push_back(rows[row]);
  return some;
}

double Table::sum(size_t column) const {
  double total = 0;
  for (const auto& row : rows) total += row[column];
  return total;
}

double Table::max(size_t column) const {
  double most = std::numeric_limits<double>::quiet_NaN();
  for (const auto& row : rows) most = std::fmax(most, row[column]);
  return most;
}

World& world() {
  static auto* const one = new World;
  return *one;
}

void World::join(const Timeouts& timeouts) {
  const Launch launch = launched_as();
  watch_ = new Watch([=] { return connect(launch, timeouts); }, timeouts);
  all_ = make_host_group(*watch_, ranks_below(watch_->courier().size()));
  if (size() != launch.ranks) {
    throw std::runtime_error(fmt::format(
        "{} ranks were started, but MPI knows of {}\n  fix: start them with the mpirun of the Open "
        "MPI that ingot was built with, or with `srun --mpi=pmix`",
        launch.ranks, size()));
  }
  console::mute(!leads());
  console::hear_warnings([this](std::string_view text) { watch_->note_warning(text); });
  const auto hosts = share_text(host_name());
  const auto cores = share_text(host_name() + core_set());
  seat_ = {.index = std::count(hosts.begin(), hosts.begin() + rank(), hosts[rank()]),
           .on_host = std::ranges::count(hosts, hosts[rank()]),
           .on_cores = std::ranges::count(cores, cores[rank()])};
  watch_->hosts = hosts;
  if (launch.way == Launch::Way::kPort && launch.key.empty()) {
    console::warn(
        fmt::format("{} is not set, so any process that can reach a starting job could "
                    "join it. Give all ranks the same secret in it",
                    kJobKeyVariable));
  }
}

std::string World::host() { return host_name(); }

std::string World::name_of(int rank) const {
  return watch_ == nullptr ? "rank 0" : watch_->name_of(rank);
}

int64_t World::sent_bytes() const { return watch_ == nullptr ? 0 : watch_->courier().sent_bytes(); }

bool World::have_own_gpus(at::Device gpu) {
  const auto gpus = share_text(gpu_identity(gpu));
  if (std::set(gpus.begin(), gpus.end()).size() == gpus.size()) return true;
  console::warn("some ranks share a GPU, so all tensors travel through host memory, which is slow");
  return false;
}

Groups World::groups(const Mesh& mesh, at::Device device) {
  TORCH_CHECK(mesh.ranks() == size(), "a mesh of ", mesh.ranks(), " ranks in a world of ", size());
  if (size() == 1) return {};
  if (groups_.empty()) uses_nccl_ = device.is_cuda() && have_own_gpus(device);
  return make_groups(mesh, rank(), [&](const std::vector<int>& ranks) {
    std::shared_ptr<Group>& group = groups_[ranks];
    if (!group) {
      group = uses_nccl_ && ranks.size() > 1 ? make_nccl_group(*watch_, ranks, device)
                                             : make_host_group(*watch_, ranks);
    }
    return group;
  });
}

Table World::share(const std::vector<double>& numbers) {
  const int64_t width = std::ssize(numbers);
  std::vector<double> all(size() * width);
  std::ranges::copy(numbers, all.begin() + rank() * width);
  CutBuffer buffer{reinterpret_cast<std::byte*>(all.data()), Element::kFp64, {}};
  for (int64_t rank = 0; rank <= size(); ++rank) buffer.cuts.push_back(rank * width);
  gather_in_place(watch_, buffer);
  Table table;
  for (auto row = all.begin(); row != all.end(); row += width)
    table.rows.emplace_back(row, row + width);
  return table;
}

std::vector<std::string> World::share_text(const std::string& text) {
  Cuts cuts{0};
  const Table sizes = share({static_cast<double>(text.size())});
  throw_if_any_failed(sizes, nullptr);
  for (const auto& row : sizes.rows) {
    cuts.push_back(cuts.back() + static_cast<int64_t>(row[0]));
  }
  std::string all(cuts.back(), ' ');
  all.replace(cuts[rank()], text.size(), text);
  gather_in_place(watch_, {reinterpret_cast<std::byte*>(all.data()), Element::kByte, cuts});
  std::vector<std::string> texts;
  texts.reserve(size());
  for (int rank = 0; rank < size(); ++rank) {
    texts.push_back(all.substr(cuts[rank], cuts[rank + 1] - cuts[rank]));
  }
  return texts;
}

std::vector<std::string> World::tell_leader(const std::string& text) {
  return watch_ == nullptr ? std::vector{text} : watch_->tell_leader(text);
}

void World::together(const std::function<void()>& work) {
  std::exception_ptr fault;
  try {
    work();
  } catch (const FailedElsewhere&) {
    throw;
  } catch (...) {
    // The others have already left an inner call.
    if (failed_together_) throw;
    fault = std::current_exception();
  }
  throw_if_any_failed(share({fault ? kFailed : 0}), fault);
}

void World::throw_if_any_failed(const Table& table, const std::exception_ptr& own) {
  const std::vector failed{kFailed};
  const auto first = std::ranges::find(table.rows, failed) - table.rows.begin();
  if (first == size()) return;
  failed_together_ = size() > 1;
  all_failed_ = std::ranges::count(table.rows, failed) == size();
  if (first == rank()) std::rethrow_exception(own);
  throw FailedElsewhere();
}

void World::begin_step(int64_t step) {
  if (watch_ == nullptr) return;
  watch_->step = step;
  if (++steps_begun_ != 2) return;
  barrier();
  watch_->be_patient(false);
}

World::Patience::Patience(World& world) : watch_(world.watch_) {
  if (watch_ != nullptr) watch_->be_patient(true);
}

World::Patience::~Patience() {
  if (watch_ != nullptr) watch_->be_patient(false);
}

void World::leave(int status) {
  // A late request to stop must not turn the result into a death.
  for (const int signal : {SIGUSR1, SIGHUP, SIGTERM, SIGINT}) std::signal(signal, SIG_IGN);
  const Patience patience(*this);
  barrier();
  watch_->leave(status);
}

void World::fail(int status, const std::string& message) {
  watch_->fail(status, all_failed_ ? message : fmt::format("{}: {}", name_of(rank()), message));
}

void World::await_failure() { watch_->await_failure(); }

}  // namespace ingot::parallel
