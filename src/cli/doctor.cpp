#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/console.h"
#include "base/units.h"
#include "base/version.h"
#include "cli/command.h"
#include "ops/diagnosis.h"

namespace ingot::cli {
namespace {

std::string text_of(const Json& field) { return field.get<std::string>(); }

std::string line(std::string_view label, std::string_view text) {
  return fmt::format("{:<11}{}\n", label, text);
}

std::string cpu_lines(const Json& cpu) {
  return line("cpu", fmt::format("{}: {} cores, {}", text_of(cpu["name"]), cpu["cores"].get<int>(),
                                 format_bytes(cpu["memory_bytes"]))) +
         line("",
              fmt::format("{}; bf16 is {}",
                          fmt::join(cpu["instruction_sets"].get<std::vector<std::string>>(), ", "),
                          cpu["native_bf16"] ? "native" : "emulated"));
}

std::string cuda_lines(const Json& cuda) {
  std::string text =
      line("cuda", cuda["built"] ? fmt::format("built with {}, for {}", text_of(cuda["toolkit"]),
                                               text_of(cuda["architectures"]))
                                 : "not in this build");
  if (cuda.contains("driver")) text += line("", "the driver runs up to " + text_of(cuda["driver"]));
  for (const Json& gpu : cuda["devices"]) {
    text += line("gpu", fmt::format("{}: capability {}, {}", text_of(gpu["name"]),
                                    text_of(gpu["capability"]), format_bytes(gpu["memory_bytes"])));
  }
  if (cuda.contains("own_kernels")) {
    text += line("", "ingot's own kernels do not run there: " + text_of(cuda["own_kernels"]));
  }
  if (!cuda["usable"]) {
    text += line("", text_of(cuda["problem"])) + line("", "fix: " + text_of(cuda["fix"]));
  }
  return text;
}

std::string library_lines(const Json& libraries) {
  std::vector<std::string> found;
  std::vector<std::string> missing;
  for (const auto& [name, value] : libraries.items()) {
    if (value.is_string()) {
      found.push_back(name + " " + text_of(value));
    } else {
      (value ? found : missing).push_back(name);
    }
  }
  return line("libraries", fmt::to_string(fmt::join(found, ", "))) +
         (missing.empty() ? "" : line("", fmt::format("without {}", fmt::join(missing, ", "))));
}

/// A line for each device, form and type, and one for each failure.
std::string check_lines(const Json& checks) {
  std::map<std::string, std::vector<const Json*>> groups;
  for (const Json& check : checks) {
    groups[fmt::format("{} {} {}", text_of(check["device"]), text_of(check["form"]),
                       text_of(check["type"]))]
        .push_back(&check);
  }
  std::string text;
  for (const auto& [name, group] : groups) {
    std::string failures;
    int passed = 0;
    double worst = 0;
    for (const Json* check : group) {
      const double error = check->at("error");
      worst = std::max(worst, error);
      passed += check->at("ok") ? 1 : 0;
      if (check->at("ok")) continue;
      failures +=
          line("", fmt::format("  FAILED {}: {}", text_of(check->at("op")),
                               check->value("failure", fmt::format("off by {:.1e}", error))));
    }
    text +=
        line(text.empty() ? "kernels" : "",
             fmt::format("{:<19}{} of {} match; largest error {:.1e}, limit {:.0e}", name, passed,
                         group.size(), worst, group.front()->at("limit").get<double>()));
    text += failures;
  }
  return text;
}

class Doctor final : public Command {
 public:
  std::string summary() const override {
    return "Show the devices and libraries, and check each kernel against its reference.";
  }
  std::vector<Option> options() override { return {{"--json", "Print one JSON object.", &json_}}; }
  config::Keys keys() override { return {}; }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    Json report{{"version", version::kNumber}};
    report.update(ops::describe_machine());
    if (!json_) {
      console::print(line("ingot", std::string(version::kNumber)) + cpu_lines(report["cpu"]) +
                     cuda_lines(report["cuda"]) + library_lines(report["libraries"]));
    }
    report["checks"] = ops::check_kernels();
    const bool ok =
        std::ranges::all_of(report["checks"], [](const Json& c) { return c["ok"] == true; });
    report["ok"] = ok;
    console::print(json_ ? json_line(report) : check_lines(report["checks"]));
    return ok ? kDone : kFailed;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace ingot::cli
