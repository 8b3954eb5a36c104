// The input is a .bin file, which may have a NumPy header, an llm.c header or none.

#include <bit>

#include "data/token_layout.h"
#include "target.h"

void ingot::fuzz::run(std::string_view input) {
  const auto layout = data::read_token_layout("input.bin", input);
  expect(std::has_single_bit(layout.width) && layout.width <= 8, "an id has 1, 2, 4 or 8 bytes");
  expect(layout.count >= 0 && layout.count <= std::ssize(input) &&
             layout.offset + layout.count * layout.width == input.size(),
         "the ids fill the file after its header");
}
