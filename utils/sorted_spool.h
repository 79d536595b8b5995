// Sorts any number of items in about a megabyte of memory, for data that grows with a trace and is
// read only in order. What needs random access belongs in the containers of scratch.h.
//
// Whenever the buffer is full, most of it goes to a scratch file as a sorted *run*, and reading
// merges the runs. Items that arrive nearly in order make one long run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "utils/scratch_file.h"

namespace mixtrace {

// Equal items come in any order. Throws Error if the disk is full. If no scratch file can be made
// at all, the items stay in memory.
template <typename Item, typename IsBefore = std::less<>, std::size_t kBufferBytes = 512 << 10>
class SortedSpool {
  static_assert(std::is_trivially_copyable_v<Item>);

  struct Run {
    std::uint64_t first = 0, count = 0;  // In items of the file.
  };

 public:
  // Valid until the spool changes.
  class Cursor {
   public:
    // Null after the last item. Valid until pop().
    const Item* peek() const { return heap_.empty() ? nullptr : heap_.front()->items.data(); }

    void pop() {
      std::ranges::pop_heap(heap_, is_later);
      Source& source = *heap_.back();
      source.items = source.items.subspan(1);
      if (source.items.empty()) refill(source);
      if (source.items.empty()) return heap_.pop_back();
      std::ranges::push_heap(heap_, is_later);
    }

    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;

   private:
    friend SortedSpool;

    struct Source {
      Run unread;
      std::vector<Item> buffer;
      std::span<const Item> items;
    };

    Cursor(const ScratchFile& file, std::span<const Run> runs, std::span<const Item> in_memory)
        : file_(file), sources_(runs.size() + 1) {
      sources_.back().items = in_memory;
      for (std::size_t index = 0; index < runs.size(); index++) {
        sources_[index].unread = runs[index];
        refill(sources_[index]);
      }
      for (Source& source : sources_) {
        if (!source.items.empty()) heap_.push_back(&source);
      }
      std::ranges::make_heap(heap_, is_later);
    }

    static bool is_later(const Source* a, const Source* b) {
      return IsBefore()(b->items.front(), a->items.front());
    }

    void refill(Source& source) const {
      const std::size_t share = kBufferItems / sources_.size() + 1;
      source.buffer.resize(std::min<std::uint64_t>(share, source.unread.count));
      file_.read(source.unread.first * sizeof(Item),
                 std::as_writable_bytes(std::span(source.buffer)));
      source.unread.first += source.buffer.size();
      source.unread.count -= source.buffer.size();
      source.items = source.buffer;
    }

    const ScratchFile& file_;
    std::vector<Source> sources_;
    std::vector<Source*> heap_;  // Those that have items, with the least item in front.
  };

  void add(const Item& item) {
    if (buffer_.size() == kBufferItems && file_.open()) spill();
    buffer_.push_back(item);
  }

  // Any number of times.
  Cursor read() {
    sort_buffer();
    while (runs_.size() > kMostRuns) merge_oldest_runs();
    return Cursor(file_, runs_, buffer_);
  }

  template <typename Visit>
  void for_each(const Visit& visit) {
    for (Cursor cursor = read(); const Item* item = cursor.peek(); cursor.pop()) visit(*item);
  }

 private:
  static constexpr std::size_t kBufferItems = kBufferBytes / sizeof(Item);
  static constexpr std::size_t kMostRuns = 128;  // With more, each would be read in tiny pieces.
  static_assert(kBufferItems >= 4);

  void sort_buffer() {
    if (!std::is_sorted(buffer_.begin(), buffer_.end(), IsBefore()))
      std::sort(buffer_.begin(), buffer_.end(), IsBefore());
  }

  void extend_last_run(std::span<const Item> items) {
    file_.append(std::as_bytes(items));
    runs_.back().count += items.size();
    last_written_ = items.back();
  }

  void begin_run() { runs_.push_back({.first = file_.size() / sizeof(Item)}); }

  // The greatest items stay, so that one which arrives a little late still finds its place.
  void spill() {
    sort_buffer();
    if (runs_.empty() || IsBefore()(buffer_.front(), last_written_)) begin_run();
    const auto end = buffer_.end() - kBufferItems / 4;
    extend_last_run({buffer_.begin(), end});
    buffer_.erase(buffer_.begin(), end);
  }

  void merge_oldest_runs() {
    Cursor cursor(file_, std::span(runs_).first(kMostRuns), {});
    runs_.erase(runs_.begin(), runs_.begin() + kMostRuns);
    begin_run();
    for (std::vector<Item> items; cursor.peek() != nullptr; items.clear()) {
      for (; cursor.peek() != nullptr && items.size() < kBufferItems; cursor.pop())
        items.push_back(*cursor.peek());
      extend_last_run(items);
    }
  }

  std::vector<Item> buffer_;
  ScratchFile file_;
  std::vector<Run> runs_;  // The last one ends where the file does, with last_written_.
  Item last_written_{};
};

}  // namespace mixtrace
