#include "parallel/sentry.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>

#include <thread>

#include "parallel/host/watch.h"

namespace ingot::parallel {

Sentry::Sentry(Watch& watch, c10::Device gpu) {
  std::thread([this, &watch, gpu] { stand(watch, gpu); }).detach();
}

Sentry::Mark Sentry::guard(std::string_view name, const std::function<Mark()>& launch) {
  {
    const std::scoped_lock lock(mutex_);
    duties_.push_back({name});
    called_.notify_one();
  }
  Mark mark;
  const auto hand_over = c10::make_scope_exit([&] {
    const std::scoped_lock lock(mutex_);
    duties_.back() = {name, /*launching=*/false, mark};
  });
  mark = launch();
  return {mark};  // a copy, since hand_over has yet to read it
}

bool Sentry::is_first_over() {
  std::unique_lock lock(mutex_);
  const Duty duty = duties_.front();
  lock.unlock();
  try {
    return !duty.launching && (!duty.mark || duty.mark->query());
  } catch (const c10::Error&) {
    // The GPU has failed, which the main thread learns from its next call.
    return true;
  }
}

void Sentry::stand(Watch& watch, c10::Device gpu) {
  // Or this thread would start the first GPU as well.
  const c10::DeviceGuard own_gpu(gpu);
  // Counting pauses leaves out the time for which the job was suspended.
  const auto is_over_within = [this](double seconds) {
    constexpr std::chrono::duration<double> kPause{0.005};
    for (double left = seconds; !is_first_over(); left -= kPause.count()) {
      if (left <= 0) return false;
      std::this_thread::sleep_for(kPause);
    }
    return true;
  };
  for (std::unique_lock lock(mutex_);; duties_.pop_front()) {
    called_.wait(lock, [&] { return !duties_.empty(); });
    const Duty duty = duties_.front();
    lock.unlock();
    watch.wait(is_over_within, duty.name);
    lock.lock();
  }
}

}  // namespace ingot::parallel
