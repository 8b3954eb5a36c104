#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace mock {

inline std::FILE* log_file() {
  static std::FILE* const file = []() -> std::FILE* {
    const char* path = std::getenv("MOCK_CUDA_LOG");
    const char* rank = std::getenv("RANK");
    if (path == nullptr) return nullptr;
    if (rank == nullptr) return std::fopen(path, "w");
    // A rank ends without flushing.
    std::FILE* own = std::fopen((std::string(path) + rank).c_str(), "w");
    std::setvbuf(own, nullptr, _IOLBF, BUFSIZ);
    return own;
  }();
  return file;
}

/// Adds a line, in the manner of printf. Streams and events are numbers, and the main stream is 0.
template <class... Values>
int log(const char* format, Values... values) {
  if (log_file() != nullptr)
    std::fprintf(log_file(), (std::string(format) + "\n").c_str(), values...);
  return 0;
}

}  // namespace mock
