#pragma once

#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <functional>
#include <memory>

#include "parallel/group.h"

namespace ingot::parallel {

/// A second queue of work on a GPU, which runs beside the arithmetic. No call waits for the GPU.
///
/// LibTorch reuses freed memory in the order of the stream that allocated it. So a tensor from
/// outside must keep its memory until the work has been joined, while one made within needs no
/// care.
class SideStream {
 public:
  /// The kernels of an `urgent` one start before others that are waiting.
  explicit SideStream(at::Device gpu, bool urgent = false);

  /// What it is given from now on starts after all that the current stream has been given so far.
  void follow() const;
  /// Makes it this thread's current stream during `work`.
  void run(const std::function<void()>& work) const;
  /// An event that occurs once all that it has been given so far is done.
  std::shared_ptr<const c10::Event> mark() const;

 private:
  c10::Stream stream_;
};

/// Its `wait` holds the current stream, not the host, until the event. It keeps the tensors so
/// long.
Pending joining(std::shared_ptr<const c10::Event> event, std::vector<at::Tensor> kept);

}  // namespace ingot::parallel
