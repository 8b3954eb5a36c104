// Parses the command line, runs the command, and reports what goes wrong.
#include <c10/util/Exception.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <optional>
#include <utility>

#include "base/console.h"
#include "base/error.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/extensions.h"
#include "cli/ranks.h"
#include "config/reference.h"
#include "hub/address.h"
#include "ingot/ingot.h"
#include "parallel/world.h"

namespace ingot::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag(option.name, **flag, option.help);
  } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    // CLI11 allows one positional of any length, which is the settings.
    const auto add_first = [words = *list](const std::string& word) { words->push_back(word); };
    auto* added = option.name.starts_with('-')
                      ? app.add_option(option.name, **list, option.help)->allow_extra_args(false)
                      : app.add_option_function<std::string>(option.name, add_first, option.help);
    added->type_name(option.value_name);
  } else {
    auto* target = std::get<std::optional<std::string>*>(option.target);
    app.add_option_function<std::string>(
           option.name, [target](const std::string& text) { *target = text; }, option.help)
        ->type_name(option.value_name)
        ->required(!option.name.starts_with('-'))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
}

/// A positional list takes every argument but the overrides. CLI11 has given it only the first.
void fill_positional_list(Command& command, std::vector<std::string>& arguments) {
  for (const auto& option : command.options()) {
    auto* const* list = std::get_if<std::vector<std::string>*>(&option.target);
    if (list == nullptr || option.name.starts_with('-')) continue;
    auto words = std::exchange(**list, {});
    words.insert(words.end(), arguments.begin(), arguments.end());
    arguments.clear();
    for (const auto& word : words) {
      (config::is_override(word) && !is_there(word) ? arguments : **list).push_back(word);
    }
  }
}

/// The arguments as CLI11 takes them. Left to itself, it would give `--flag=` the next word.
std::vector<std::string> reversed_words(int argc, char** argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string word = argv[index];
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      words.emplace_back();
      word.pop_back();
    }
    words.push_back(std::move(word));
  }
  return words;
}

/// The help of the program, or of the command that was named, with its keys.
std::string help_text(const CLI::App& app, Command* command) {
  const auto keys = command == nullptr ? "" : config::key_help(command->keys());
  return app.help() + (keys.empty() ? "" : "\nKEYS, with their defaults:\n" + keys);
}

[[noreturn]] void refuse_usage(const CLI::App& app, const std::vector<Entry>& table,
                               const std::string& first_word, const CLI::ParseError& error) {
  if (!app.get_subcommands().empty()) {
    const auto name = "ingot " + app.get_subcommands().front()->get_name();
    throw InputError(
        {.place = name, .cause = error.what(), .fix = fmt::format("see `{} --help`", name)});
  }
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& entry : table) names.push_back(entry.name);
  const auto nearest = nearest_word(first_word, names);
  throw InputError({
      .place = "ingot",
      .cause = first_word.empty() ? "no command was given" : "there is no command " + first_word,
      .fix = nearest.empty()
                 ? fmt::format("use {}; see `ingot --help`", config::alternatives(names))
                 : fmt::format("did you mean {}?", nearest),
  });
}

/// With one of them closed, the next file to be opened would get its number, and its messages.
void open_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Read-only, so that writing results to it still fails.
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

ExitStatus run(int argc, char** argv, config::Settings& settings) {
  CLI::App app("Trains language models.", "ingot");
  app.set_version_flag("--version", std::string(version::kNumber));
  app.require_subcommand(1);
  const auto table = all_commands();
  std::vector<std::string> arguments;
  Command* named = nullptr;
  for (const auto& entry : table) {
    auto* parser = app.add_subcommand(entry.name, entry.command->summary());
    parser->preparse_callback([&](size_t /*remaining*/) { named = entry.command.get(); });
    for (const auto& option : entry.command->options()) add_option(*parser, option);
    parser->add_option("SETTINGS", arguments, "Run files and key=value overrides; later ones win.")
        ->type_name("");
  }
  try {
    app.parse(reversed_words(argc, argv));
  } catch (const CLI::CallForVersion&) {
    console::print(fmt::format("ingot {}\n", version::kNumber));
    return kDone;
  } catch (const CLI::Success&) {
    console::print(help_text(app, named));
    return kDone;
  } catch (const CLI::ParseError& error) {
    refuse_usage(app, table, argc > 1 ? argv[1] : "", error);
  }
  fill_positional_list(*named, arguments);
  named->take_arguments(arguments);
  try {
    settings.add_arguments(arguments);
  } catch (const InputError&) {
    if (named->joins_ranks()) fail_with_other_ranks(std::current_exception());
    throw;
  }
  return named->run(settings);
}

int run_and_report(int argc, char** argv) {
  const auto fail = [](ExitStatus status, std::string_view message) {
    const auto text = hub::with_urls_redacted(std::string(message));
    if (parallel::world().size() > 1) parallel::world().fail(status, text);
    console::note("error: " + text);
    return status;
  };
  open_standard_streams();
  remember_arguments(argc, argv);
  config::Settings settings;
  try {
    check_extensions();
    return run(argc, argv, settings);
  } catch (const parallel::FailedElsewhere&) {
    parallel::world().await_failure();
  } catch (const InputError& error) {
    return fail(kBadInput, settings.locate(error).what());
  } catch (const std::bad_alloc&) {
    return fail(kFailed, "out of memory");
  } catch (const c10::OutOfMemoryError& error) {
    return fail(kFailed,
                fmt::format("{:.240}\n  fix: lower train.micro_batch or train.loss_chunk, set "
                            "train.recompute=full, or stop other programs on that GPU",
                            error.what_without_backtrace()));
  } catch (const c10::Error& error) {
    return fail(kFailed, error.what_without_backtrace());
  } catch (const std::exception& error) {
    return fail(kFailed, error.what());
  }
}

}  // namespace
}  // namespace ingot::cli

void ingot::run_command_line(int argc, char** argv) {
  // LibTorch takes a tenth of a second to unregister its ops. This ends the process before that,
  // and after the destructors of all that is made from here on.
  static std::optional<int> status;
  std::atexit([] {
    std::fflush(nullptr);
    if (status) std::_Exit(*status);
  });
  std::exit(status.emplace(cli::run_and_report(argc, argv)));
}
