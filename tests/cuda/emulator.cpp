// A GPU thread is a fiber. ucontext only starts one, since its switches make system calls.
#include "emulator.h"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>

namespace ingot::test::emulator {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kStackBytes = 64 << 10;

enum class Wait { kShuffle, kBarrier, kEnd };

struct Fiber {
  std::unique_ptr<char[]> stack;
  jmp_buf place;
  Wait wait;
  double offered;
  double received;
  int distance;
};

std::array<Fiber, kMostThreads> fibers;
jmp_buf scheduler;
const std::function<void()>* body;

void pause(Wait wait) {
  Fiber& fiber = fibers[thread.x];
  fiber.wait = wait;
  if (_setjmp(fiber.place) == 0) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) {
    (*body)();
    pause(Wait::kEnd);
  }
}

void start(Fiber& fiber) {
  // Left unset, so that only the pages in use take memory.
  fiber.stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  static ucontext_t context;
  ::getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.get();
  context.uc_stack.ss_size = kStackBytes;
  ::makecontext(&context, serve, 0);
  ::setcontext(&context);
}

void resume(int index) {
  thread.x = index;
  if (_setjmp(scheduler) != 0) return;
  Fiber& fiber = fibers[thread.x];
  if (fiber.stack) _longjmp(fiber.place, 1);
  start(fiber);
}

int in_turn(int index, int count) { return backwards ? count - 1 - index : index; }

Wait common_wait(std::span<const Fiber> group) {
  const Wait wait = group.front().wait;
  if (std::ranges::all_of(group, [&](const Fiber& fiber) { return fiber.wait == wait; }))
    return wait;
  // They cannot go on, and the next kernel must not find them in this one.
  for (Fiber& fiber : fibers) fiber.stack.reset();
  throw std::logic_error("threads that must meet have parted");
}

/// Up to the next barrier, or the end.
void run_warp(int first) {
  const std::span warp(fibers.data() + first, kWarp);
  for (;;) {
    for (int lane = 0; lane < kWarp; ++lane) resume(first + in_turn(lane, kWarp));
    if (common_wait(warp) != Wait::kShuffle) return;
    for (int lane = 0; lane < kWarp; ++lane)
      warp[lane].received = warp[lane ^ warp[lane].distance].offered;
  }
}

}  // namespace

void run(int64_t block_count, int thread_count, const std::function<void()>& kernel) {
  if (thread_count <= 0 || thread_count > kMostThreads || thread_count % kWarp != 0)
    throw std::logic_error("a block must be 1 to 32 whole warps");
  static std::mutex mutex;
  const std::scoped_lock one_kernel(mutex);
  body = &kernel;
  blocks.x = block_count;
  threads.x = thread_count;
  const int warps = thread_count / kWarp;
  for (int index = 0; index < block_count; ++index) {
    block.x = in_turn(index, static_cast<int>(block_count));
    do {
      for (int warp = 0; warp < warps; ++warp) run_warp(in_turn(warp, warps) * kWarp);
    } while (common_wait(std::span(fibers).first(thread_count)) != Wait::kEnd);
  }
}

void barrier() { pause(Wait::kBarrier); }

double shuffle_xor(double value, int distance) {
  Fiber& fiber = fibers[thread.x];
  fiber.offered = value;
  fiber.distance = distance;
  pause(Wait::kShuffle);
  return fiber.received;
}

}  // namespace ingot::test::emulator
