#pragma once

#include <algorithm>
#include <cstdint>

// CPU kernels take pointers and sizes, trust them, and use every thread. The ops check shapes.
namespace ingot::ops::cpu {

enum class Type { kFp32, kBf16 };

/// A view of rows with adjacent elements. Null `data` stands for an absent optional argument.
struct Matrix {
  void* data = nullptr;
  Type type = Type::kFp32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;  // in elements, from one row to the next

  template <class T>
  T* row(int64_t index) const {
    return data == nullptr ? nullptr : static_cast<T*>(data) + index * stride;
  }
};

/// A matrix with any strides, of which one is 1.
struct Strided {
  void* data;
  Type type;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  template <class T>
  T* at(int64_t row, int64_t column) const {
    return static_cast<T*>(data) + row * row_stride + column * column_stride;
  }
  /// Cut off at the edges.
  Strided block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    Strided part = *this;
    part.data = type == Type::kFp32 ? static_cast<void*>(at<float>(row, column))
                                    : at<uint16_t>(row, column);
    part.rows = std::min(height, rows - row);
    part.columns = std::min(width, columns - column);
    return part;
  }
  Strided transposed() const { return {data, type, columns, rows, column_stride, row_stride}; }
};

}  // namespace ingot::ops::cpu
