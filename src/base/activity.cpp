#include "base/activity.h"

#include <utility>

namespace ingot {
namespace {

thread_local const Activity* innermost = nullptr;
thread_local Activity::Listener* installed = nullptr;

}  // namespace

Activity::Activity(std::string_view name)
    : name_(name), outer_(std::exchange(innermost, this)), listener_(installed) {
  if (listener_ != nullptr) listener_->begin(name);
}

Activity::~Activity() {
  if (listener_ != nullptr && listener_ == installed) listener_->end();
  innermost = outer_;
}

std::string_view Activity::current() { return innermost == nullptr ? "" : innermost->name_; }

std::string Activity::path() {
  std::string text;
  for (const Activity* each = innermost; each != nullptr; each = each->outer_) {
    if (each != innermost) text.insert(0, "/");
    text.insert(0, each->name_);
  }
  return text;
}

void Activity::listen(Listener* listener) { installed = listener; }

}  // namespace ingot
