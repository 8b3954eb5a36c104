#include "params/snapshot.h"

#include <utility>

#include "base/checksum.h"
#include "params/safetensors.h"
#include "params/tensors.h"

namespace ingot::params {

Snapshot::Snapshot(const NamedTensors& tensors) : header_(safetensors_header(tensors)) {
  constexpr int64_t kPieceElements = int64_t{1} << 20;
  for (const auto& [name, tensor] : tensors) {
    for (const auto& piece : tensor.view(-1).split(kPieceElements)) pieces_.push_back({piece});
    live_bytes_ += static_cast<int64_t>(tensor.nbytes());
    if (!tensor.is_cpu() && !stream_) stream_.emplace(tensor.device());
  }
  if (stream_) stream_->follow();
}

void Snapshot::copy_out(Piece& piece) {
  if (!piece.live.defined()) return;
  auto host = std::exchange(piece.live, {});
  if (!host.is_cpu()) {
    stream_.value().run([&] {
      host = tensors::empty_beside(host.sizes(), host.scalar_type(), host.device()).copy_(host);
    });
  }
  const auto* first = static_cast<const char*>(host.const_data_ptr());
  piece.bytes.assign(first, first + host.nbytes());
  live_bytes_ -= std::ssize(piece.bytes);
}

std::string Snapshot::write(const fs::path& path) {
  OutputFile file(path);
  Checksum sum;
  const auto append = [&](std::string_view bytes) {
    sum.add(bytes);
    file.write(bytes);
  };
  append(header_);
  for (Piece& piece : pieces_) {
    // The lock is not held while writing, so a slow disk never holds up `detach`.
    std::unique_lock lock(mutex_);
    copy_out(piece);
    const auto bytes = std::move(piece.bytes);
    lock.unlock();
    progress_.notify_all();
    append({bytes.data(), bytes.size()});
  }
  // NFS reports a full disk only now, and only to this descriptor.
  file.sync();
  return sum.digits();
}

void Snapshot::abandon() {
  const std::scoped_lock lock(mutex_);
  for (Piece& piece : pieces_) piece = {};
  live_bytes_ = 0;
  progress_.notify_all();
}

int64_t Snapshot::detach(int64_t spare_bytes) {
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [&] { return live_bytes_ <= spare_bytes; });
  int64_t copied = 0;
  // From the end, to meet the writer halfway.
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend() && piece->live.defined(); ++piece) {
    copy_out(*piece);
    copied += std::ssize(piece->bytes);
    lock.unlock();
    lock.lock();
  }
  return copied;
}

}  // namespace ingot::params
