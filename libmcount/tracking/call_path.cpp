#include "libmcount/tracking/call_path.h"

#include "libmcount/call_stack.h"
#include "libmcount/tracking/ledger.h"

namespace mixtrace::runtime {

using protocol::CodeInfo;
using protocol::PathId;

namespace {

constexpr std::uint32_t kMostUnwound = 256;
constexpr std::uint64_t kLargestFrame = std::uint64_t{1} << 30;
constexpr std::uint64_t kAddressBits =
    (std::uint64_t{1} << 48) - 1;  // The rest may be a signature.

}  // namespace

// A thread's last path, which most of its next one will share.
struct PathCache {
  struct Step {
    std::uint32_t function, merged;
    PathId path;
  };
  struct Call {
    const CodeInfo* code;
    std::uint64_t return_address;
  };

  Call unwound[kMostUnwound];  // Innermost first.
  std::uint32_t depth, capacity;

  Step* steps() { return reinterpret_cast<Step*>(this + 1); }
};

namespace {

class PathFinder {
 public:
  explicit PathFinder(Thread& thread)
      : thread_(thread), cache_(*thread.paths), frame_(thread.top) {}

  CallPath find(CallSite site) {
    unwind(site);
    std::uint32_t inner = 0;
    while (inner < count_ && is_passed_over(*cache_.unwound[inner].code, inner == 0)) inner++;
    if (inner < count_) return ending_in_unwound_call(inner);
    if (end_in_open_call()) return result_;
    // With nobody else to charge, plumbing answers for itself.
    if (count_ > 0) return ending_in_unwound_call(count_ - 1);
    follow_frames_to(frame_);
    if (frame_ != &thread_.root) {
      result_.name_hash = name_hash_of(*frame_);
    } else if (first_hidden_ != nullptr) {
      step(first_hidden_->function, 0);
      result_.name_hash = first_hidden_->name_hash;
    }
    return result_;
  }

 private:
  static bool is_passed_over(const CodeInfo& code, bool is_innermost) {
    return code.has(CodeInfo::kPlumbing) || (is_innermost && code.has(CodeInfo::kProbed));
  }

  std::uint64_t name_hash_of(const Frame& frame) {
    return is_interpreted(frame) ? frame.info.function
                                 : code_.of_function(frame.info.function).name_hash;
  }

  void add(const CodeInfo& code, std::uint64_t return_address) {
    cache_.unwound[count_++] = {&code, return_address};
  }

  // Takes the frame of a call that returns through the hook. False if that of a traced function.
  bool pass_hook(CallSite& site) {
    const Frame* hooked = frame_;
    while (hooked != &thread_.root && (hooked->kind != FrameKind::kReturning ||
                                       site.stack_pointer - hooked->guard > sizeof(void*))) {
      hooked = hooked->parent;
    }
    if (hooked == &thread_.root) return false;
    const CodeInfo& code = code_.of_function(hooked->info.function);
    if (hooked != frame_ || !code.has(CodeInfo::kLibraryCall | CodeInfo::kProbed)) return false;
    // A library call and the function that it reaches are one call.
    std::uint64_t inside = 0;
    if (count_ > 0 && cache_.unwound[count_ - 1].code->name_hash == code.name_hash &&
        !cache_.unwound[count_ - 1].code->has(CodeInfo::kLibraryCall)) {
      inside = cache_.unwound[--count_].return_address;
    }
    add(code, inside);
    site.return_address = hooked->return_address;
    frame_ = hooked->parent;
    return true;
  }

  static bool go_to_caller(const CodeInfo& code, CallSite& site) {
    const std::uint64_t base =
        code.has(CodeInfo::kFromFramePointer) ? site.frame_pointer : site.stack_pointer;
    const std::uint64_t frame = base + code.frame_offset;
    if (!code.has(CodeInfo::kCanUnwind) || frame - site.stack_pointer - 1 >= kLargestFrame)
      return false;
    const auto saved = [&](std::int32_t offset) {
      return *reinterpret_cast<const std::uint64_t*>(frame + offset);
    };
    site.return_address = saved(code.return_offset);
    if (code.has(CodeInfo::kSavesFramePointer))
      site.frame_pointer = saved(code.frame_pointer_offset);
    site.stack_pointer = frame;
    return true;
  }

  // Goes outwards until the open calls from frame_ on tell the rest.
  void unwind(CallSite site) {
    const bool may_lack_frames =
        frame_->next == nullptr && thread_.chain_length >= process.settings.ring.max_stack;
    bool is_first = true;
    while (count_ < kMostUnwound) {
      // Their returns go unseen, and the stack says that they are over or have been passed.
      while (frame_->kind == FrameKind::kEntryOnly && frame_->anchor <= site.stack_pointer)
        frame_ = frame_->parent;
      const std::uint64_t address = site.return_address & kAddressBits;
      if (address == 0) return;
      if (returns_to_hook(address)) {
        if (!pass_hook(site)) return;
        continue;
      }
      const CodeInfo& code = code_.at(address);
      if (is_first && code.function != 0) {
        result_.is_from_allocator = code.has(CodeInfo::kAllocator);
        is_first = false;
      }
      if (code.has(CodeInfo::kInterpreter) && is_interpreted(*frame_)) return;
      if (code.has(CodeInfo::kTraced) && !may_lack_frames) {
        traced_address_ = address;
        return;
      }
      if (!code.has(CodeInfo::kHidden)) {
        add(code, address);
      } else if (code.function != 0 && first_hidden_ == nullptr) {
        first_hidden_ = &code;
      }
      if (!go_to_caller(code, site)) return;
      // The function that has the innermost frame is not to be counted twice.
      if (code.has(CodeInfo::kTraced) && returns_to_hook(site.return_address & kAddressBits) &&
          frame_->info.function == code.function) {
        traced_address_ = cache_.unwound[--count_].return_address;
        return;
      }
    }
  }

  // Adds a call to the path, and `merged` calls inside it.
  void step(std::uint32_t function, std::uint32_t merged) {
    if (depth_ == cache_.capacity) return;
    PathCache::Step& cached = cache_.steps()[depth_];
    if (depth_ >= cache_.depth || cached.function != function || cached.merged != merged) {
      cache_.depth = depth_;
      order_for_signals();
      cached = {function, merged, ledger::extend_path(result_.id, function)};
      for (; merged > 0; merged--) {
        function = code_.of_function(function).merged_callee;
        cached.path = ledger::extend_path(cached.path, function);
      }
      order_for_signals();
      cache_.depth = depth_ + 1;
    }
    result_.id = cached.path;
    depth_++;
  }

  void follow_frames_to(const Frame* last) {
    for (const Frame* frame = &thread_.root; frame != last;) {
      frame = frame->next;
      step(frame->info.function, frame->info.merged);
    }
  }

  CallPath ending_in_unwound_call(std::uint32_t index) {
    follow_frames_to(frame_);
    for (std::uint32_t next = count_; next-- > index;) step(cache_.unwound[next].code->function, 0);
    result_.name_hash = cache_.unwound[index].code->name_hash;
    result_.return_address = cache_.unwound[index].return_address;
    return result_;
  }

  bool end_in_open_call() {
    std::uint64_t address = traced_address_;
    for (const Frame* frame = frame_; frame != &thread_.root; frame = frame->parent) {
      if (is_interpreted(*frame)) {
        address = 0;
        if ((frame->info.flags & (SiteInfo::kLibrary | SiteInfo::kBuiltin)) != 0) continue;
        follow_frames_to(frame);
        result_.name_hash = name_hash_of(*frame);
        return true;
      }
      const CodeInfo* asker = nullptr;
      std::uint32_t function = frame->info.function, asker_depth = 0;
      for (std::uint32_t depth = 0; depth <= frame->info.merged; depth++) {
        const CodeInfo& code = code_.of_function(function);
        if (!is_passed_over(code, count_ == 0 && frame == frame_)) {
          asker = &code;
          asker_depth = depth;
        }
        function = code.merged_callee;
      }
      if (asker != nullptr) {
        follow_frames_to(frame->parent);
        step(frame->info.function, asker_depth);
        result_.name_hash = asker->name_hash;
        result_.return_address = asker_depth == frame->info.merged ? address : 0;
        return true;
      }
      address = returns_to_hook(frame->return_address) ? 0 : frame->return_address & kAddressBits;
    }
    return false;
  }

  Thread& thread_;
  PathCache& cache_;
  CodeMap code_;
  const Frame* frame_;  // The innermost open call that unwinding has not passed.
  std::uint32_t count_ = 0;
  std::uint32_t depth_ = 0;
  std::uint64_t traced_address_ = 0;  // The return address into frame_'s function.
  const CodeInfo* first_hidden_ = nullptr;
  CallPath result_;
};

}  // namespace

CallPath find_call_path(Thread& thread, CallSite site) {
  if (thread.paths == nullptr) {
    const std::uint32_t capacity = process.settings.ring.max_stack + kMostUnwound;
    auto* const cache =
        static_cast<PathCache*>(allocate(sizeof(PathCache) + capacity * sizeof(PathCache::Step)));
    if (cache == nullptr) return {};
    cache->capacity = capacity;
    thread.paths = cache;
  }
  return PathFinder(thread).find(site);
}

}  // namespace mixtrace::runtime
