#include "base/processor.h"

#include <sys/utsname.h>

#include <fstream>

namespace ingot {

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  ::uname(&system);
  return system.machine;
}

}  // namespace ingot
