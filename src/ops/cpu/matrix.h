#pragma once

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

}  // namespace ingot::ops::cpu
