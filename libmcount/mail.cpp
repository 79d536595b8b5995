#include "libmcount/mail.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "libmcount/process.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

using protocol::Mailbox;

constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 50'000'000};
constexpr int kMostNapsForBox = 20;

constinit protocol::Mailroom* mailroom = nullptr;

bool is_open() { return mailroom->is_open != 0 && recorder_lives(); }

// Returns whether the time ran out.
bool nap_while(std::atomic<std::uint32_t>& futex, std::uint32_t value) {
  return system_call(SYS_futex, &futex, FUTEX_WAIT, value, &kNap) == -ETIMEDOUT;
}

void count_and_wake_one(std::atomic<std::uint32_t>& futex) {
  futex++;
  system_call(SYS_futex, &futex, FUTEX_WAKE, 1);
}

Mailbox* take_box(std::uint32_t sender) {
  for (int naps = 0; naps < kMostNapsForBox && is_open();) {
    const std::uint32_t freed = mailroom->freed;
    for (Mailbox& box : mailroom->boxes) {
      std::uint32_t free = Mailbox::kFree;
      if (box.state.compare_exchange_strong(free, Mailbox::state_of(sender, Mailbox::kWriting)))
        return &box;
    }
    if (nap_while(mailroom->freed, freed)) naps++;
  }
  return nullptr;
}

}  // namespace

// qemu-user has no robust futexes, so there only a socket tells of the recorder's death.
void find_mailroom(void* control, std::size_t size) {
  if (!is_emulated())
    mailroom = reinterpret_cast<protocol::Mailroom*>(static_cast<char*>(control) + size) - 1;
}

bool prefers_mail() { return mailroom != nullptr && !is_only_thread(); }

bool Letter::begin(const protocol::Request& request) {
  sender_ = request.process;
  box_ = take_box(sender_);
  phase_ = Mailbox::kWriting;
  next_ = 0;
  end_ = sizeof box_->bytes;
  return write(&request, sizeof request);
}

bool Letter::write(const void* bytes, std::size_t size) {
  if (phase_ != Mailbox::kWriting || size > end_ - next_) drop();
  if (box_ == nullptr) return false;
  __builtin_memcpy(box_->bytes + next_, bytes, size);
  next_ += size;
  return true;
}

bool Letter::await_answer() {
  box_->size = static_cast<std::uint32_t>(next_);
  const std::uint32_t posted = Mailbox::state_of(sender_, Mailbox::kPosted);
  std::uint32_t state = Mailbox::state_of(sender_, Mailbox::kWriting);
  if (!box_->state.compare_exchange_strong(state, posted)) return false;
  count_and_wake_one(mailroom->posted);
  for (state = posted; state == posted || state == Mailbox::state_of(sender_, Mailbox::kServing);
       state = box_->state) {
    if (!is_open()) return false;
    nap_while(box_->state, state);
  }
  phase_ = Mailbox::kAnswered;
  next_ = 0;
  end_ = std::min<std::size_t>(box_->size, sizeof box_->bytes);
  return state == Mailbox::state_of(sender_, phase_);
}

bool Letter::read(void* bytes, std::size_t size) {
  if (box_ == nullptr) return false;
  const bool has_bytes = (phase_ == Mailbox::kAnswered || await_answer()) && size <= end_ - next_;
  if (has_bytes) __builtin_memcpy(bytes, box_->bytes + next_, size);
  next_ += size;
  if (!has_bytes || next_ == end_) drop();
  return has_bytes;
}

// The recorder takes a box back once its process has ended, so it may be another's by now.
void Letter::drop() {
  std::uint32_t ours = Mailbox::state_of(sender_, phase_);
  if (box_ != nullptr && box_->state.compare_exchange_strong(ours, Mailbox::kFree))
    count_and_wake_one(mailroom->freed);
  box_ = nullptr;
}

}  // namespace mixtrace::runtime
