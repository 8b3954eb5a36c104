// Times ingot's tokenizer on one pass over a JSON array of texts, for bench/tokenizer_speed.py.
//   bench_tokenize TOKENIZER TEXTS.json THREADS

#include <cstdio>
#include <numeric>
#include <stdexcept>

#include "base/json.h"
#include "base/process.h"
#include "base/stopwatch.h"
#include "text/tokenizer.h"

namespace ingot {
namespace {

Json measure(const std::string& source, const std::vector<std::string>& texts, int threads) {
  Stopwatch watch;
  const auto tokenizer = text::load_tokenizer(source);
  const double load_seconds = watch.seconds();

  watch.restart();
  std::vector<std::vector<text::TokenId>> ids(texts.size());
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (size_t index = 0; index < texts.size(); ++index) tokenizer->encode(texts[index], ids[index]);
  const double seconds = watch.seconds();

  std::vector<int64_t> sums;
  for (const auto& row : ids) sums.push_back(std::accumulate(row.begin(), row.end(), int64_t{0}));
  return {{"load_seconds", load_seconds},
          {"seconds", seconds},
          {"peak_bytes", peak_resident_bytes()},
          {"id_sums", sums}};
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: bench_tokenize TOKENIZER TEXTS.json THREADS");
  const auto texts = ingot::Json::parse(ingot::read_file(argv[2])).get<std::vector<std::string>>();
  std::fputs(ingot::json_line(ingot::measure(argv[1], texts, std::stoi(argv[3]))).c_str(), stdout);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
