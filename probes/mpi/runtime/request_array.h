// The requests that a start, wait or test is given.
#pragma once

#include <atomic>
#include <cstddef>

#include "probes/mpi/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::mpi {

// Room for the handles and statuses of one call. Large blocks go back to a pool, as a program that
// polls many requests cannot afford a system call each time.
class Scratch {
 public:
  explicit Scratch(std::size_t size) {
    if (size <= sizeof local_) return;
    for (std::atomic<Block*>& slot : pool) {
      if ((block_ = slot.exchange(nullptr)) != nullptr) break;
    }
    if (block_ != nullptr && block_->size < sizeof(Block) + size) {
      unmap(block_, block_->size);
      block_ = nullptr;
    }
    if (block_ == nullptr && (block_ = static_cast<Block*>(map_private(2 * size))) != nullptr) {
      block_->size = 2 * size;
    }
    words_ = block_ != nullptr ? reinterpret_cast<Word*>(block_ + 1) : nullptr;
  }
  Scratch(const Scratch&) = delete;

  ~Scratch() {
    for (std::atomic<Block*>& slot : pool) {
      if (block_ == nullptr) return;
      block_ = slot.exchange(block_);
    }
    if (block_ != nullptr) unmap(block_, block_->size);
  }

  // Null if there is no memory.
  Word* words() const { return words_; }

 private:
  struct Block {
    std::size_t size;
  };
  static inline constinit std::atomic<Block*> pool[16] = {};

  Word local_[64];
  Word* words_ = local_;
  Block* block_ = nullptr;
};

// The requests that a call is given, as they were before it.
class Requests {
 public:
  Requests(const Invocation& call, bool is_single, bool needs_statuses)
      : count_(is_single ? 1 : static_cast<int>(call[0])),
        array_(call[is_single ? 0 : 1]),
        scratch_(count_ <= 0 ? 0
                             : count_ * (sizeof(Word) + (needs_statuses ? sizeof(Status) : 0))) {
    if (!usable()) return;
    for (int index = 0; index < count_; index++) scratch_.words()[index] = after(index);
  }

  bool usable() const { return count_ > 0 && array_ != 0 && scratch_.words() != nullptr; }
  int count() const { return count_; }
  Word before(int index) const { return scratch_.words()[index]; }
  Word after(int index) const { return handle_at(array_, index); }
  Word variable(int index) const { return array_ + index * (library.is_open_mpi ? 8 : 4); }
  Word statuses() const { return as_word(scratch_.words() + count_); }

 private:
  int count_;
  Word array_;
  Scratch scratch_;
};

// Which requests a wait or test says that it has completed. The Nth has the Nth status.
struct Completed {
  int count = 0;
  const int* indices = nullptr;  // Null for 0, 1, 2...
};

// For a call that has completed something.
inline Completed reported_by(const Invocation& call, const Requests& requests) {
  const MpiShape shape = call.spec().shape;
  if (shape == MpiShape::kWaitAny) return {1, pointer<int>(call[2])};
  if (shape == MpiShape::kWaitSome) return {*pointer<int>(call[2]), pointer<int>(call[3])};
  return {requests.count()};
}

}  // namespace mixtrace::runtime::mpi
#pragma GCC visibility pop
