#include "parallel/host/watch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "base/console.h"
#include "base/stopwatch.h"
#include "parallel/host/awake.h"

namespace ingot::parallel {
namespace {

constexpr double kRollSeconds = 2;
/// For the printer to answer a fault, and for a farewell to leave.
constexpr double kPrinterSeconds = 5;
constexpr double kFarewellSeconds = 0.5;
/// For the leader to come to the same warning by itself.
constexpr double kWarningSeconds = 1;
constexpr double kMourningSeconds = 1;
constexpr size_t kMostNamed = 4;

void pause_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(std::min(seconds, 1e9)));
}

void print_error(std::string_view message) {
  console::show_status("");
  console::mute(false);
  console::note(fmt::format("error: {}", message));
}

}  // namespace

Watch::Watch(const Courier::Connect& connect, const Timeouts& timeouts)
    : timeouts_(timeouts),
      courier_(connect, [this](int peer, const std::string& letter) { read(peer, letter); }) {
  // No exception may leave, since the courier's thread runs on.
  try {
    if (courier_.wait(Courier::kStart, timeouts.start)) return;
    print_error(
        fmt::format("not all ranks have started after {:g} s\n  fix: check the hosts and their "
                    "network, or raise "
                    "parallel.start_timeout",
                    timeouts.start));
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  exit(1);
}

std::string Watch::name_of(int rank) const {
  return hosts.empty() ? fmt::format("rank {}", rank)
                       : fmt::format("rank {} on {}", rank, hosts[rank]);
}

void Watch::post(int peer, Kind kind, std::string_view text) {
  courier_.post(peer, fmt::format("{}{}", static_cast<char>(kind), text));
}

void Watch::read(int peer, const std::string& letter) {
  if (letter.empty()) {
    mourn(peer);
    return;
  }
  const std::string text = letter.substr(1);
  const std::scoped_lock lock(mutex_);
  switch (static_cast<Kind>(letter[0])) {
    case Kind::kCall:
      post(peer, Kind::kAnswer,
           fmt::format("{:d}{:d}", waiting_ > 0,
                       patience_ > 0 || since_patient_.seconds() < timeouts_.step));
      break;
    case Kind::kAnswer:
      answers_[peer] = {.waiting = text[0] == '1', .patient = text[1] == '1'};
      break;
    case Kind::kReport:
      reports_[peer].push_back(text);
      reported_.notify_all();
      break;
    case Kind::kWarning:
      warnings_.push_back({peer, text});
      break;
    case Kind::kFault:
      if (ending_.exchange(true)) break;
      print_error(text.substr(1));
      tether_.report(text[0]);
      for (int rank = 0; rank < courier_.size(); ++rank) {
        if (rank != courier_.rank()) post(rank, Kind::kExit, text.substr(0, 1));
      }
      // This thread must stay free to send them.
      std::thread([this, status = text[0]] {
        courier_.flush(kFarewellSeconds);
        exit(status);
      }).detach();
      break;
    case Kind::kExit:
      exit(text[0]);
  }
}

void Watch::mourn(int peer) {
  const std::scoped_lock lock(mutex_);
  lost_.insert(peer);
  if (lost_.size() > 1) return;
  std::thread([this, peer] {
    // It may have been told to exit a moment before this rank, or a supervisor may know more.
    pause_for(kMourningSeconds);
    int printer = 0;
    for (const std::scoped_lock counting(mutex_); lost_.contains(printer);) ++printer;
    fail(1,
         fmt::format("{} has died, {}\n  fix: run the same command again to go on from the last "
                     "checkpoint",
                     name_of(peer), moment()),
         printer);
  }).detach();
}

std::string Watch::moment() const {
  return step > 0 ? fmt::format("at step {}", step.load()) : "while starting";
}

std::map<int, Watch::Answer> Watch::call_roll(const Awaited& is_over) {
  const std::scoped_lock one_at_a_time(roll_mutex_);
  {
    const std::scoped_lock lock(mutex_);
    answers_.clear();
  }
  for (int rank = 0; rank < courier_.size(); ++rank) post(rank, Kind::kCall, "");
  for (const Stopwatch clock;;) {
    const bool over = is_over(0.01) || clock.seconds() > kRollSeconds;
    const std::scoped_lock lock(mutex_);
    if (over || std::ssize(answers_) == courier_.size()) return answers_;
  }
}

std::string Watch::blame(const std::map<int, Answer>& answers) const {
  std::vector<std::string> silent;
  std::vector<std::string> busy;
  for (int rank = 0; rank < courier_.size(); ++rank) {
    if (!answers.contains(rank)) {
      silent.push_back(name_of(rank));
    } else if (!answers.at(rank).waiting) {
      busy.push_back(name_of(rank));
    }
  }
  auto& names = silent.empty() ? busy : silent;
  if (names.empty()) return "all ranks are waiting, so the network is too slow or has failed";
  const bool one = names.size() == 1;
  if (names.size() > kMostNamed) {
    names[kMostNamed] = fmt::format("{} more", names.size() - kMostNamed);
    names.resize(kMostNamed + 1);
  }
  return silent.empty()
             ? fmt::format("{} {} alive, but stuck or slow", fmt::join(names, ", "),
                           one ? "is" : "are")
             : fmt::format("{} {} not answer", fmt::join(names, ", "), one ? "does" : "do");
}

void Watch::wait(Courier::Ticket ticket, std::string_view what) {
  wait([&](double seconds) { return courier_.wait(ticket, seconds); }, what);
}

void Watch::wait(const Awaited& is_over, std::string_view what) {
  ++waiting_;
  double limit = patience_ > 0 ? timeouts_.start : timeouts_.step;
  for (double waited = limit; !is_over(limit); waited += limit) {
    const auto answers = call_roll(is_over);
    if (is_over(0)) break;
    const bool excused =
        std::ssize(answers) == courier_.size() &&
        std::ranges::any_of(answers, [](const auto& each) { return each.second.patient; });
    if (excused && waited < timeouts_.start) {
      limit = std::min(limit, timeouts_.start - waited);
      continue;
    }
    fail(1,
         fmt::format("{}: rank {} timed out after {:g} s in {}, {}\n  fix: run the same command "
                     "again to go on from the last checkpoint; if that rank was only slow, raise "
                     "parallel.{}",
                     blame(answers), courier_.rank(), waited, what, moment(),
                     patience_ > 0 || excused ? "start_timeout" : "timeout"),
         answers.empty() ? courier_.rank() : answers.begin()->first);
  }
  --waiting_;
  print_warnings(kWarningSeconds);
}

void Watch::be_patient(bool begins) {
  const std::scoped_lock lock(mutex_);
  patience_ += begins ? 1 : -1;
  since_patient_.restart();
}

void Watch::note_warning(std::string_view text) {
  if (courier_.rank() != 0) {
    post(0, Kind::kWarning, text);
    return;
  }
  const std::scoped_lock lock(mutex_);
  warned_.emplace(text);
}

void Watch::print_warnings(double age) {
  const std::scoped_lock lock(mutex_);
  for (; !warnings_.empty() && warnings_.front().age.seconds() >= age; warnings_.pop_front()) {
    const Warning& warning = warnings_.front();
    if (warned_.insert(warning.text).second)
      console::note(fmt::format("warning: {}: {}", name_of(warning.rank), warning.text));
  }
}

std::vector<std::string> Watch::tell_leader(const std::string& text) {
  post(0, Kind::kReport, text);
  if (courier_.rank() != 0) return {};
  std::vector<std::string> texts;
  std::unique_lock lock(mutex_);
  for (int rank = 0; rank < courier_.size(); ++rank) {
    auto& reports = reports_[rank];
    if (!wait_awake(reported_, lock, timeouts_.start, [&] { return !reports.empty(); })) {
      throw std::system_error(std::make_error_code(std::errc::timed_out),
                              name_of(rank) + " did not finish within parallel.start_timeout");
    }
    texts.push_back(std::move(reports.front()));
    reports.pop_front();
  }
  return texts;
}

void Watch::fail(int status, const std::string& message, int printer) {
  const auto letter = fmt::format("{}{}", static_cast<char>(status), message);
  for (const int rank : {printer, courier_.rank()}) {
    post(rank, Kind::kFault, letter);
    pause_for(kPrinterSeconds);
  }
  if (!ending_) print_error(message);
  exit(status);
}

void Watch::await_failure() {
  ++waiting_;
  pause_for(timeouts_.start + kPrinterSeconds);
  fail(1, "another rank has failed, and has not said why");
}

void Watch::leave(int status) {
  print_warnings(0);
  tether_.report(status);
  courier_.wait(courier_.finalize(), timeouts_.step);
  exit(status);
}

void Watch::exit(int status) {
  // The supervisor has the status, and mpirun would only complain of it.
  const bool supervised = tether_.report(status);
  // Other threads still run, so no exit handler may. That of LLVM's OpenMP would remove this.
  ::unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", ::getpid(), ::getuid()).c_str());
  std::_Exit(supervised ? 0 : status);
}

}  // namespace ingot::parallel
