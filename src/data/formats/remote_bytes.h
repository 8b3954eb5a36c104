#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <set>
#include <stop_token>

#include "data/input_file.h"
#include "data/threads.h"

// Only for builds with INGOT_PARQUET.
namespace ingot::data {

/// A remote file for Arrow's readers. Each read is one download of that range into the cache, and
/// throws what the download does. One thread uses it at a time.
class RemoteBytes final : public arrow::io::RandomAccessFile {
 public:
  RemoteBytes(InputFile file, std::stop_token stop);
  ~RemoteBytes() override;

  /// Starts to download exactly what a later read will ask for. A failure is left for that read.
  void expect(hub::ByteRange part);
  /// Downloads the whole file, whose hash is checked, for all later reads. False if it has it.
  bool take_whole();
  /// Lets the system take back the pages that were read.
  void release();

  arrow::Result<int64_t> GetSize() override { return file_.size(); }
  using RandomAccessFile::ReadAt;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t first, int64_t size) override;

  // Parquet's reader has no use for a position, or for closing.
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return has_no_position(); }
  arrow::Status Seek(int64_t /*position*/) override { return has_no_position(); }
  arrow::Result<int64_t> Read(int64_t /*size*/, void* /*out*/) override {
    return has_no_position();
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t /*size*/) override {
    return has_no_position();
  }

 private:
  class Mapping;

  static arrow::Status has_no_position();
  std::shared_ptr<Mapping> map(const hub::Lease& lease);
  bool holds(hub::ByteRange part) const;

  InputFile file_;
  std::stop_token stop_;
  std::shared_ptr<Mapping> whole_;  // once a download has given it
  std::vector<std::weak_ptr<Mapping>> mappings_;
  std::set<int64_t> expected_;  // by first byte
  std::stop_source closing_;
  Workers<void> downloads_;  // last, so that they end before the rest goes
};

}  // namespace ingot::data
