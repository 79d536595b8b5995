#include "recorder/system/mailroom.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/system/shared_memory.h"

namespace mixtrace::recorder {

using protocol::Mailbox;

void Mailroom::open() { shared_.is_open = 1; }

void Mailroom::close() {
  is_closed_ = true;
  shared_.is_open = 0;
  shared_.posted++;
  wake_sleepers(shared_.posted);
  wake_sleepers(shared_.freed);
  for (Mailbox& box : shared_.boxes) wake_sleepers(box.state);
}

std::optional<Mailroom::Letter> Mailroom::take() {
  for (;;) {
    const std::uint32_t posted = shared_.posted;
    if (is_closed_) return std::nullopt;
    // The search starts at another box each time, so that none is passed over for good.
    for (std::size_t step = 0; step < std::size(shared_.boxes); step++) {
      Mailbox& box = shared_.boxes[(posted + step) % std::size(shared_.boxes)];
      std::uint32_t state = box.state;
      const std::uint32_t sender = state / Mailbox::kPhases;
      if (state == Mailbox::state_of(sender, Mailbox::kPosted) &&
          box.state.compare_exchange_strong(state, Mailbox::state_of(sender, Mailbox::kServing))) {
        return Letter{&box, sender, {box.bytes, std::min<std::size_t>(box.size, sizeof box.bytes)}};
      }
    }
    ::syscall(SYS_futex, &shared_.posted, FUTEX_WAIT, posted, nullptr);
  }
}

void Mailroom::answer(const Letter& letter, std::string_view bytes) {
  Mailbox& box = *letter.box;
  box.size = static_cast<std::uint32_t>(bytes.copy(box.bytes, sizeof box.bytes));
  std::uint32_t state = Mailbox::state_of(letter.sender, Mailbox::kServing);
  if (box.state.compare_exchange_strong(state,
                                        Mailbox::state_of(letter.sender, Mailbox::kAnswered))) {
    wake_sleepers(box.state);
  } else {
    free(box, state);
  }
}

// The order is that of the phases, so a box that moves on meanwhile is still met.
void Mailroom::forget_process(std::uint32_t process) {
  for (Mailbox& box : shared_.boxes) {
    free(box, Mailbox::state_of(process, Mailbox::kWriting));
    free(box, Mailbox::state_of(process, Mailbox::kPosted));
    std::uint32_t serving = Mailbox::state_of(process, Mailbox::kServing);
    box.state.compare_exchange_strong(serving, Mailbox::state_of(process, Mailbox::kOrphaned));
    free(box, Mailbox::state_of(process, Mailbox::kAnswered));
  }
}

void Mailroom::free(Mailbox& box, std::uint32_t state) {
  if (!box.state.compare_exchange_strong(state, Mailbox::kFree)) return;
  shared_.freed++;
  wake_sleepers(shared_.freed);
}

}  // namespace mixtrace::recorder
