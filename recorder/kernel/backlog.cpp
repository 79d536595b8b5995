#include "recorder/kernel/backlog.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <string>

#include "trace/native/fields.h"
#include "utils/files.h"
#include "utils/scratch_file.h"

namespace mixtrace::recorder {
namespace {

using trace::native::FieldReader;
using trace::native::FieldWriter;

// The file never leaves this process, so a pointer can go into it.
void encode(const PendingEvent& event, trace::Nanos previous, FieldWriter& out) {
  out(event.time - previous, event.kind, event.function, event.depth, event.cpu,
      reinterpret_cast<std::uintptr_t>(event.rule), event.text != nullptr);
  if (event.text) out(*event.text);
}

PendingEvent decode(trace::Nanos previous, FieldReader& in) {
  PendingEvent event;
  std::uintptr_t rule = 0;
  bool has_text = false;
  in(event.time, event.kind, event.function, event.depth, event.cpu, rule, has_text);
  event.time += previous;
  event.rule = reinterpret_cast<const protocol::FunctionRule*>(rule);
  if (has_text) {
    event.text = std::make_unique<std::string>();
    in(*event.text);
  }
  return event;
}

const PendingEvent* find_switch(const auto& begin, const auto& end) {
  const auto found = std::find_if(begin, end, [](const auto& event) { return event.is_switch(); });
  return found != end ? &*found : nullptr;
}

}  // namespace

void Backlog::pop_front() {
  (oldest_.empty() ? newest_ : oldest_).pop_front();
  if (!block_sizes_.empty() && oldest_.size() < kBlockEvents) read_block();
}

const PendingEvent* Backlog::switch_after_front() const {
  if (oldest_.empty()) return find_switch(newest_.begin() + 1, newest_.end());
  const PendingEvent* const found = find_switch(oldest_.begin() + 1, oldest_.end());
  return found != nullptr || !block_sizes_.empty() ? found
                                                   : find_switch(newest_.begin(), newest_.end());
}

const PendingEvent* Backlog::last_switch() const {
  const PendingEvent* const found = find_switch(newest_.rbegin(), newest_.rend());
  return found != nullptr || !block_sizes_.empty() ? found
                                                   : find_switch(oldest_.rbegin(), oldest_.rend());
}

void Backlog::close_file() {
  lost_ += block_sizes_.size() * kBlockEvents;
  block_sizes_.clear();
  file_ = UniqueFd();
  read_ = written_ = 0;
}

bool Backlog::write_block(std::string_view bytes, std::uint64_t most_bytes) {
  if (written_ + bytes.size() > most_bytes) close_file();  // The newer events are worth more.
  if (!file_) file_ = open_scratch_file();
  if (!file_ || !write_all(file_.get(), bytes)) return false;
  block_sizes_.push_back(static_cast<std::uint32_t>(bytes.size()));
  written_ += bytes.size();
  return true;
}

void Backlog::read_block() {
  std::string bytes(block_sizes_.front(), '\0');
  if (::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(read_)) !=
      std::ssize(bytes)) {
    return close_file();
  }
  read_ += bytes.size();
  block_sizes_.pop_front();
  trace::Nanos time = 0;
  for (FieldReader in(bytes); !in.at_end();) time = oldest_.emplace_back(decode(time, in)).time;
  if (block_sizes_.empty()) close_file();
}

void Backlog::spill(std::uint64_t most_bytes) {
  while (newest_.size() >= 2 * kBlockEvents) {
    const auto end = newest_.begin() + kBlockEvents;
    if (block_sizes_.empty() && oldest_.size() < kBlockEvents) {
      std::move(newest_.begin(), end, std::back_inserter(oldest_));
    } else {
      FieldWriter out;
      trace::Nanos time = 0;
      for (auto event = newest_.begin(); event != end; time = event++->time)
        encode(*event, time, out);
      if (!write_block(out.bytes(), most_bytes)) {
        lost_ += kBlockEvents;
        close_file();
      }
    }
    newest_.erase(newest_.begin(), end);
  }
}

}  // namespace mixtrace::recorder
