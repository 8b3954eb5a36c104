// The input is a .safetensors file.

#include "params/safetensors_header.h"
#include "target.h"

void ingot::fuzz::run(std::string_view input) {
  for (const auto& [name, tensor] : params::read_safetensors_header("input", input)) {
    expect(tensor.bytes.begin() >= input.begin() && tensor.bytes.end() <= input.end(),
           "a tensor lies within the file");
    int64_t bytes = params::float_width(tensor.type);
    for (const int64_t extent : tensor.shape) {
      expect(extent >= 0, "no extent is negative");
      bytes *= extent;
    }
    expect(params::float_width(tensor.type) == 0 || bytes == std::ssize(tensor.bytes),
           "a tensor has the bytes that its shape needs");
  }
}
