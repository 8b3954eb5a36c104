#include "base/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <system_error>

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS's headers lack it.

namespace ingot {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (auto& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t spawn_apart(Spawn program) {
  for (char** each = environ; *each != nullptr; ++each) program.variables.emplace_back(*each);
  const auto words = pointers_to(program.command);
  const auto variables = pointers_to(program.variables);

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  if (program.input) {
    ::posix_spawn_file_actions_adddup2(&files, *program.input, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, program.log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, program.log_mode);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error =
      ::posix_spawnp(&pid, words[0], &files, &attributes, words.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  throw std::system_error(error, std::generic_category(), "cannot run " + program.command[0]);
}

}  // namespace ingot
