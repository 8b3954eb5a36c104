#pragma once

#include "cli/command.h"

namespace ingot::cli {

/// Keeps the command line, which `--ranks` gives to each rank.
void remember_arguments(int argc, char** argv);
const std::string& program_name();
/// An InputError if that names a pipe: each process that is started reads the run files for itself.
void refuse_pipes();

/// If a launcher has started several ranks, meets them and throws, so that only one reports
/// `fault`.
void fail_with_other_ranks(const std::exception_ptr& fault);

/// The option `--ranks`.
class Ranks {
 public:
  Option option(std::string help) { return {"--ranks", std::move(help), &given_, "N"}; }
  std::optional<int64_t> count() const;

  /// Runs `work` as the only rank, or as one of those that a launcher has started. Where the option
  /// asks for several and there is no launcher, it starts them and waits instead.
  ExitStatus run(const config::Settings& settings, const std::function<ExitStatus()>& work) const;

 private:
  std::optional<std::string> given_;
};

}  // namespace ingot::cli
