#include "parallel/side_stream.h"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace ingot::parallel {
namespace {

c10::Stream current_stream(at::Device gpu) {
  return c10::impl::VirtualGuardImpl(gpu.type()).getStream(gpu);
}

}  // namespace

SideStream::SideStream(at::Device gpu, bool urgent)
    : stream_(c10::impl::VirtualGuardImpl(gpu.type()).getStreamFromGlobalPool(gpu, urgent)) {}

void SideStream::follow() const {
  c10::Event given(stream_.device_type());
  given.record(current_stream(stream_.device()));
  given.block(stream_);
}

void SideStream::run(const std::function<void()>& work) const {
  const c10::StreamGuard guard(stream_);
  work();
}

std::shared_ptr<const c10::Event> SideStream::mark() const {
  auto event = std::make_shared<c10::Event>(stream_.device_type());
  event->record(stream_);
  return event;
}

Pending joining(std::shared_ptr<const c10::Event> event, std::vector<at::Tensor> kept) {
  return Pending([event = std::move(event), kept = std::move(kept)] {
    event->block(current_stream(event->device()));
  });
}

}  // namespace ingot::parallel
