#ifdef INGOT_PARQUET

#include "data/formats/table_file.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "base/encoding.h"
#include "base/units.h"
#include "data/formats/arrow_cells.h"
#include "data/formats/bytes.h"

namespace ingot::data {
namespace {

class TemporaryFile {
 public:
  TemporaryFile() {
    const int descriptor = ::mkstemp(path_.data());
    if (descriptor < 0)
      throw std::system_error(errno, std::generic_category(), "cannot create " + path_);
    ::close(descriptor);
  }
  ~TemporaryFile() { ::unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  fs::path path() const { return path_; }

 private:
  std::string path_ = (fs::temp_directory_path() / "ingot-XXXXXX").string();
};

/// Before any work, and so before a bomb could fill the disk.
void refuse_other_content(const std::string& name, std::string_view head) {
  if (head.starts_with("PAR") || head.starts_with("ARROW1") ||
      head.starts_with("\xFF\xFF\xFF\xFF")) {
    return;
  }
  refuse_known_formats(name, head);
  throw InputError({
      .place = name,
      .cause = head.empty() ? "this file is empty"
                            : "this file starts as neither Parquet nor Arrow does",
      .fix = "download or copy it again, or give it the suffix of what it holds",
  });
}

std::unique_ptr<MappedFile> unpacked(Bytes& bytes) {
  constexpr int64_t kStep = 1 << 20;
  const TemporaryFile temporary;
  OutputFile output(temporary.path());
  for (int64_t offset = 0; !bytes.view(offset, 1).empty(); offset += kStep) {
    output.write(bytes.view(offset, kStep));
    bytes.forget_before(offset + kStep);
  }
  return std::make_unique<MappedFile>(temporary.path());
}

}  // namespace

InputError unreadable_table(const std::string& name, const parquet::ParquetException& error) {
  return InputError(
      {.place = name,
       .cause = fmt::format("this file is damaged or cut short ({:.200})", error.what()),
       .fix = "download or copy it again"});
}

TableFile::TableFile(std::string name, ReadOptions options)
    : name_(std::move(name)), options_(std::move(options)) {}

TableFile::TableFile(const fs::path& path, std::string name, ReadOptions options)
    : TableFile(std::move(name), std::move(options)) {
  constexpr int64_t kHead = 64;
  const auto bytes = open_bytes(path, name_);
  refuse_other_content(name_, bytes->view(0, kHead));
  anywhere_ = bytes->size().has_value();
  file_ = anywhere_ ? std::make_unique<MappedFile>(path) : unpacked(*bytes);
}

void TableFile::choose_columns(const arrow::Schema& schema) {
  std::vector<Column> columns;
  for (const auto& field : schema.fields()) {
    columns.push_back(
        {.name = field->name(), .may_hold_lists = !arrow::is_primitive(field->type()->id())});
  }
  try {
    fields_ = choose_fields(columns, options_);
  } catch (const BadRow& fault) {
    throw fault.at(name_);
  }
}

void TableFile::add_group(int64_t bytes, bool anywhere) {
  // A damaged file may claim any size.
  constexpr int64_t kLargest = int64_t{1} << 38;
  offsets_.push_back(offsets_.back() + std::clamp<int64_t>(bytes, 1, kLargest));
  anywhere_ &= anywhere;
}

std::shared_ptr<arrow::io::BufferReader> TableFile::source() const {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(file_->bytes()));
}

void TableFile::release() { file_->release(file_->bytes()); }

void TableFile::touched() {
  constexpr int kTouchesKept = 16;
  if (++touches_ % kTouchesKept == 0) release();
}

void TableFile::without_read_ahead(const std::function<void()>& hop) const {
  if (!file_) return hop();
  const auto bytes = file_->bytes();
  ::posix_madvise(const_cast<char*>(bytes.data()), bytes.size(), POSIX_MADV_RANDOM);
  hop();
  ::posix_madvise(const_cast<char*>(bytes.data()), bytes.size(), POSIX_MADV_NORMAL);
}

int64_t TableFile::window_count() const {
  return std::max<int64_t>(ceil_div(offsets_.back(), options_.window_bytes), 1);
}

std::optional<int64_t> TableFile::windows() const {
  if (anywhere_ || window_count() == 1) return window_count();
  return std::nullopt;
}

int64_t TableFile::row_at(size_t group, int64_t offset) {
  const double share = static_cast<double>(offset - offsets_[group]) /
                       static_cast<double>(offsets_[group + 1] - offsets_[group]);
  return std::llround(std::ceil(std::clamp(share, 0.0, 1.0) * static_cast<double>(rows_in(group))));
}

size_t TableFile::group_at(int64_t offset) const {
  return std::ranges::upper_bound(offsets_, offset) - offsets_.begin() - 1;
}

void TableFile::expect(int64_t window) {
  const int64_t begin = window * options_.window_bytes;
  const int64_t end = std::min(begin + options_.window_bytes, offsets_.back());
  for (size_t group = group_at(begin); offsets_[group] < end; ++group) expect_group(group);
}

bool TableFile::read(int64_t window, const RecordVisitor& visit) {
  if (window >= window_count()) return false;
  const int64_t begin = window * options_.window_bytes;
  const int64_t end = std::min(begin + options_.window_bytes, offsets_.back());
  try {
    for (size_t group = group_at(begin); offsets_[group] < end; ++group) {
      if (!visit_rows(group, row_at(group, begin), row_at(group, end), visit)) break;
    }
  } catch (const parquet::ParquetException& error) {
    throw unreadable_table(name_, error);
  }
  release();
  share_ = static_cast<double>(window + 1) / static_cast<double>(window_count());
  return true;
}

bool TableFile::visit_rows(size_t group, int64_t first, int64_t end, const RecordVisitor& visit) {
  while (first < end) {
    const auto columns = rows(group, first, end - first);
    for (int64_t row = 0; row < columns.front()->length(); ++row, ++first) {
      Record record{.place = [&] { return place(group, first); }};
      const auto fill = [&] {
        Cells cells;
        for (size_t index = 0; index < columns.size(); ++index) {
          cells[index] = cell_at(*columns[index], row);
          const auto* text = std::get_if<std::string_view>(&cells[index]);
          if (text != nullptr && text->size() > kMaxRowBytes) throw oversized_row(record.place());
        }
        maker_.fill(fields_, options_, std::move(cells), record);
      };
      if (!visit_row(options_, record, fill, visit)) return false;
    }
  }
  return true;
}

std::string TableFile::place(size_t group, int64_t row) {
  while (rows_before_.size() <= group) {
    rows_before_.push_back(rows_before_.back() + rows_in(rows_before_.size() - 1));
    touched();
  }
  return fmt::format("{}, row {}", name_, rows_before_[group] + row + 1);
}

}  // namespace ingot::data

#endif
