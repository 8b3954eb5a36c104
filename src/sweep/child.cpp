#include "sweep/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/exit_status.h"
#include "parallel/host/spawn.h"

namespace ingot::sweep {
namespace {

struct Fork {
  pid_t pid;
  std::string answer;
};

/// Forks, and waits until `work` has returned its answer there or has become another program.
Fork fork_for(const std::function<std::string()>& work) {
  // If whatever started this process ignores it, there would be no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  [[maybe_unused]] const pid_t parent = ::getpid();
  const pid_t pid = ::pipe(ends.data()) == 0 ? ::fork() : -1;
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid == 0) {
#ifdef __linux__
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) std::_Exit(1);
#endif
    ::close(ends[0]);
    ::fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    const std::string answer = work();
    std::FILE* pipe = ::fdopen(ends[1], "w");
    std::fwrite(answer.data(), 1, answer.size(), pipe);
    std::fclose(pipe);
    std::_Exit(0);
  }
  ::close(ends[1]);
  std::string answer;
  std::array<char, 65536> buffer{};
  while (const ssize_t count = ::read(ends[0], buffer.data(), buffer.size())) {
    if (count > 0) answer.append(buffer.data(), static_cast<size_t>(count));
    if (count < 0 && errno != EINTR) break;
  }
  ::close(ends[0]);
  return {pid, answer};
}

Exit exit_of(int status) {
  if (!WIFSIGNALED(status)) {
    const int code = WEXITSTATUS(status);
    return {.status = code, .error = code == 0 ? "" : fmt::format("ended with status {}", code)};
  }
  const int signal = WTERMSIG(status);
  return {.signal = signal,
          .error = fmt::format("killed by signal {} ({})", signal, ::strsignal(signal))};
}

Exit await(pid_t pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return exit_of(status);
}

bool redirect(int stream, const fs::path& path, int flags) {
  const int opened = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  return opened >= 0 && ::dup2(opened, stream) >= 0;
}

size_t size_if_any(const fs::path& file) {
  return fs::is_regular_file(file) ? fs::file_size(file) : 0;
}

}  // namespace

bool Exit::is_stop() const {
  // A signal that comes before the first step is not caught.
  return status == kStopped || signal == SIGINT || signal == SIGTERM || signal == SIGHUP ||
         signal == SIGUSR1;
}

std::string running_program(const std::string& name) {
  constexpr const char* kLink = "/proc/self/exe";
  return parallel::own_program(fs::exists(kLink) ? kLink : name);
}

Child::Child(std::vector<std::string> words, const Variables& variables, const fs::path& output,
             const fs::path& log)
    : log_(log), earlier_bytes_(size_if_any(log)) {
  const Fork started = fork_for([&] {
    constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
    std::vector<char*> pointers(words.size() + 1, nullptr);
    for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
    for (const auto& [name, value] : variables)
      ::setenv(name.c_str(), value.c_str(), /*replace=*/1);
    if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) && redirect(STDOUT_FILENO, output, kAppend) &&
        redirect(STDERR_FILENO, log, kAppend)) {
      ::execvp(pointers[0], pointers.data());
    }
    return std::string(std::strerror(errno));
  });
  pid_ = started.pid;
  if (started.answer.empty()) return;
  await(pid_);
  exit_ = {.error = fmt::format("cannot run {} with the log {}: {}", words[0], log.string(),
                                started.answer)};
}

Child::~Child() {
  if (exit_) return;
  ::kill(pid_, SIGKILL);
  await(pid_);
}

void Child::ask_to_stop() {
  if (!exit_ && !std::exchange(asked_, true)) ::kill(pid_, SIGTERM);
}

const std::optional<Exit>& Child::poll() {
  constexpr std::string_view kMark = "\nerror: ";
  int status = 0;
  if (exit_ || ::waitpid(pid_, &status, WNOHANG) != pid_) return exit_;
  Exit& ended = exit_.emplace(exit_of(status));
  if (ended.status <= 0 || size_if_any(log_) <= earlier_bytes_) return exit_;
  const std::string said = "\n" + read_file(log_).substr(earlier_bytes_);
  if (const size_t mark = said.rfind(kMark); mark != std::string::npos) {
    const size_t begin = mark + kMark.size();
    ended.error = said.substr(begin, said.find('\n', begin) - begin);
  }
  return exit_;
}

void doze() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

Json in_own_process(const std::function<Json()>& work) {
  const Fork done = fork_for([&] {
    try {
      return json_line({{"result", work()}});
    } catch (const InputError& error) {
      const auto& [place, key, cause, fix] = error.problem();
      return json_line({{"problem", {place, key, cause, fix}}});
    } catch (const std::exception& error) {
      return json_line({{"failure", error.what()}});
    }
  });
  if (const Exit ended = await(done.pid); ended.status != 0) {
    throw std::runtime_error("the process that checks the runs failed: " + ended.error);
  }
  Json answer = Json::parse(done.answer);
  if (answer.contains("failure")) throw std::runtime_error(answer["failure"].get<std::string>());
  if (!answer.contains("problem")) return answer["result"];
  const auto parts = answer["problem"].get<std::vector<std::string>>();
  throw InputError({parts[0], parts[1], parts[2], parts[3]});
}

}  // namespace ingot::sweep
