#ifdef INGOT_PARQUET

#include "data/formats/arrow_cells.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <fmt/format.h>

#include "base/unicode.h"

namespace ingot::data {
namespace {

void require_inside(int64_t begin, int64_t end, int64_t size) {
  if (begin >= 0 && begin <= end && end <= size) return;
  throw BadRow("this row points outside its column's data", "download or copy the file again");
}

int64_t size_of(const std::shared_ptr<arrow::Buffer>& buffer) {
  return buffer ? buffer->size() : 0;
}

Cell text_cell(std::string_view bytes) {
  if (const size_t valid = valid_utf8_prefix(bytes); valid < bytes.size()) {
    throw BadRow(fmt::format("byte {} of a string ({:#04x}) is not valid UTF-8", valid,
                             static_cast<uint8_t>(bytes[valid])),
                 "correct or remove the row");
  }
  return Cell(std::in_place_type<std::string_view>, bytes);
}

Cell json_cell(Json value) { return Cell(std::in_place_type<Json>, std::move(value)); }

Json json_at(const arrow::Array& array, int64_t row) {
  auto cell = cell_at(array, row);
  if (const auto* text = std::get_if<std::string_view>(&cell)) return *text;
  return std::move(std::get<Json>(cell));
}

template <class Strings>
Cell string_at(const arrow::Array& array, int64_t row) {
  const auto& strings = static_cast<const Strings&>(array);
  require_inside(strings.value_offset(row), strings.value_offset(row + 1),
                 size_of(strings.data()->buffers[2]));
  return text_cell(strings.GetView(row));
}

Cell view_at(const arrow::BinaryViewArray& strings, int64_t row) {
  constexpr int64_t kFirstDataBuffer = 2;
  const auto& buffers = strings.data()->buffers;
  const auto& view = strings.raw_values()[row];
  require_inside(0, view.size(), kMaxRowBytes);
  if (!view.is_inline()) {
    const int64_t buffer = view.ref.buffer_index;
    require_inside(buffer, buffer + 1, std::ssize(buffers) - kFirstDataBuffer);
    require_inside(view.ref.offset, int64_t{view.ref.offset} + view.size(),
                   size_of(buffers[kFirstDataBuffer + buffer]));
  }
  return text_cell(strings.GetView(row));
}

template <class Numbers>
Json::array_t numbers_of(const arrow::Array& array, int64_t begin, int64_t end) {
  const auto* numbers = static_cast<const Numbers&>(array).raw_values();
  return Json::array_t(numbers + begin, numbers + end);
}

Json::array_t items_of(const arrow::Array& array, int64_t begin, int64_t end) {
  // Token columns are long, and nearly always of these types.
  if (array.null_count() == 0) {
    const auto type = array.type_id();
    if (type == arrow::Type::INT8) return numbers_of<arrow::Int8Array>(array, begin, end);
    if (type == arrow::Type::INT32) return numbers_of<arrow::Int32Array>(array, begin, end);
    if (type == arrow::Type::INT64) return numbers_of<arrow::Int64Array>(array, begin, end);
  }
  Json::array_t items;
  for (int64_t item = begin; item < end; ++item) items.push_back(json_at(array, item));
  return items;
}

template <class Lists>
Cell list_at(const arrow::Array& array, int64_t row) {
  const auto& lists = static_cast<const Lists&>(array);
  const int64_t begin = lists.value_offset(row);
  const int64_t end = begin + lists.value_length(row);
  require_inside(begin, end, lists.values()->length());
  return json_cell(items_of(*lists.values(), begin, end));
}

Cell struct_at(const arrow::StructArray& structs, int64_t row) {
  Json object = Json::object();
  for (int index = 0; index < structs.num_fields(); ++index) {
    Json value = json_at(*structs.field(index), row);
    if (!value.is_null()) object[structs.type()->field(index)->name()] = std::move(value);
  }
  return json_cell(std::move(object));
}

Cell entry_at(const arrow::DictionaryArray& entries, int64_t row) {
  const int64_t index = entries.GetValueIndex(row);
  require_inside(0, index, entries.dictionary()->length() - 1);
  return cell_at(*entries.dictionary(), index);
}

template <class Numbers>
Cell number_at(const arrow::Array& array, int64_t row) {
  return json_cell(static_cast<const Numbers&>(array).Value(row));
}

}  // namespace

Cell cell_at(const arrow::Array& array, int64_t row) {
  using arrow::Type;
  if (array.IsNull(row)) return {};
  // clang-format off
  switch (array.type_id()) {
    case Type::STRING: case Type::BINARY: return string_at<arrow::BinaryArray>(array, row);
    case Type::LARGE_STRING: case Type::LARGE_BINARY:
      return string_at<arrow::LargeBinaryArray>(array, row);
    case Type::STRING_VIEW: case Type::BINARY_VIEW:
      return view_at(static_cast<const arrow::BinaryViewArray&>(array), row);
    case Type::LIST: return list_at<arrow::ListArray>(array, row);
    case Type::LARGE_LIST: return list_at<arrow::LargeListArray>(array, row);
    case Type::FIXED_SIZE_LIST: return list_at<arrow::FixedSizeListArray>(array, row);
    case Type::STRUCT: return struct_at(static_cast<const arrow::StructArray&>(array), row);
    case Type::DICTIONARY: return entry_at(static_cast<const arrow::DictionaryArray&>(array), row);
    case Type::EXTENSION:
      return cell_at(*static_cast<const arrow::ExtensionArray&>(array).storage(), row);
    case Type::BOOL: return number_at<arrow::BooleanArray>(array, row);
    case Type::INT8: return number_at<arrow::Int8Array>(array, row);
    case Type::INT16: return number_at<arrow::Int16Array>(array, row);
    case Type::INT32: return number_at<arrow::Int32Array>(array, row);
    case Type::INT64: return number_at<arrow::Int64Array>(array, row);
    case Type::UINT8: return number_at<arrow::UInt8Array>(array, row);
    case Type::UINT16: return number_at<arrow::UInt16Array>(array, row);
    case Type::UINT32: return number_at<arrow::UInt32Array>(array, row);
    case Type::UINT64: return number_at<arrow::UInt64Array>(array, row);
    case Type::FLOAT: return number_at<arrow::FloatArray>(array, row);
    case Type::DOUBLE: return number_at<arrow::DoubleArray>(array, row);
    default: break;
  }
  // clang-format on
  // Such as the time of a message.
  if (arrow::is_fixed_width(array.type_id())) {
    if (const auto scalar = array.GetScalar(row); scalar.ok())
      return json_cell((*scalar)->ToString());
  }
  throw BadRow(
      fmt::format("values of the type {:.100} are not supported", array.type()->ToString()),
      "cast them to strings, lists or structs");
}

}  // namespace ingot::data

#endif
