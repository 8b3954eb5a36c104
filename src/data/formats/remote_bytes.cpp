#ifdef INGOT_PARQUET

#include "data/formats/remote_bytes.h"

#include <arrow/buffer.h>

namespace ingot::data {

/// A file of the cache, as a buffer.
class RemoteBytes::Mapping final : public arrow::Buffer {
 public:
  Mapping(hub::Lease lease, std::unique_ptr<MappedFile> file)
      : Buffer(file->bytes()), lease_(std::move(lease)), file_(std::move(file)) {}

  void release() const { file_->release(file_->bytes()); }

 private:
  hub::Lease lease_;
  std::unique_ptr<MappedFile> file_;
};

RemoteBytes::RemoteBytes(InputFile file, std::stop_token stop)
    : file_(std::move(file)), stop_(std::move(stop)), downloads_(/*count=*/4) {}

RemoteBytes::~RemoteBytes() { closing_.request_stop(); }

arrow::Status RemoteBytes::has_no_position() {
  return arrow::Status::NotImplemented("a remote file is read by range only");
}

bool RemoteBytes::holds(hub::ByteRange part) const {
  return part.first >= 0 && part.size > 0 && part.size <= file_.size() - part.first;
}

void RemoteBytes::expect(hub::ByteRange part) {
  if (whole_ || !holds(part) || !expected_.insert(part.first).second) return;
  downloads_.submit([this, part] { file_.fetch_part(part, closing_.get_token()); });
}

std::shared_ptr<RemoteBytes::Mapping> RemoteBytes::map(const hub::Lease& lease) {
  auto mapping = std::make_shared<Mapping>(lease, std::make_unique<MappedFile>(*lease));
  std::erase_if(mappings_, [](const auto& old) { return old.expired(); });
  mappings_.push_back(mapping);
  return mapping;
}

bool RemoteBytes::take_whole() {
  if (whole_) return false;
  whole_ = map(file_.fetch(stop_));
  return true;
}

void RemoteBytes::release() {
  for (const auto& mapping : mappings_) {
    if (const auto alive = mapping.lock()) alive->release();
  }
}

arrow::Result<std::shared_ptr<arrow::Buffer>> RemoteBytes::ReadAt(int64_t first, int64_t size) {
  if (size == 0) return std::make_shared<arrow::Buffer>(std::string_view());
  if (!holds({first, size})) return arrow::Status::IOError("a part lies outside the file");
  if (!whole_) {
    auto mapping = map(file_.fetch_part({first, size}, stop_));
    if (mapping->size() != file_.size()) return mapping;
    whole_ = std::move(mapping);
  }
  return arrow::SliceBuffer(whole_, first, size);
}

}  // namespace ingot::data

#endif
