#include "libmcount/probe_kit/call_path.h"

#include "libmcount/call_stack.h"
#include "libmcount/probe_kit/ledger.h"
#include "runtime/stack.h"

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
    std::uint64_t site;  // The call's return address, or without a function, an inlined call.
    std::uint32_t function, merged;
    PathId path;
  };
  struct Call {
    const CodeInfo* code;
    std::uint64_t return_address;
    std::uint32_t inlined;  // The innermost inlined call around that address.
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
    for (std::uint32_t inner = 0; inner < count_; inner++) {
      const PathCache::Call& call = cache_.unwound[inner];
      if (asker_among(call.inlined) != 0 || !is_passed_over(*call.code, inner == 0))
        return ending_in_unwound_call(inner);
    }
    if (end_in_open_call()) return result_;
    // With nobody else to charge, plumbing answers for itself.
    if (count_ > 0) return ending_in_unwound_call(count_ - 1);
    follow_frames_to(frame_);
    if (frame_ != &thread_.root) {
      result_.name_hash = name_hash_of(*frame_);
    } else if (first_hidden_ != nullptr) {
      step_into_function(first_hidden_->function);
      result_.name_hash = first_hidden_->name_hash;
    }
    return result_;
  }

 private:
  static bool is_passed_over(const CodeInfo& code, bool is_innermost) {
    return code.has(CodeInfo::kPlumbing) || (is_innermost && code.has(CodeInfo::kHasStandIn));
  }

  std::uint64_t name_hash_of(const Frame& frame) {
    return is_interpreted(frame) ? frame.info.function
                                 : code_.of_function(frame.info.function).name_hash;
  }

  // The first that is no plumbing, from this inlined call outwards; else 0.
  std::uint32_t asker_among(std::uint32_t inlined) {
    while (inlined != 0) {
      const CodeInfo& code = code_.of_inlined_call(inlined);
      if (!code.has(CodeInfo::kPlumbing)) break;
      inlined = code.inlined;
    }
    return inlined;
  }

  // The innermost inlined call through which the frame's parent has called it. 0 also if untraced
  // functions lie in between, since the path leaves those out.
  std::uint32_t inlined_caller_of(const Frame& frame) {
    const std::uint64_t address = frame.return_address & kAddressBits;
    const Frame& parent = *frame.parent;
    if (address == 0 || returns_to_hook(address) || &parent == &thread_.root ||
        is_interpreted(parent)) {
      return 0;
    }
    const CodeInfo& code = code_.at(address).info;
    if (code.inlined == 0) return 0;
    const CodeInfo* caller = &code_.of_function(parent.info.function);
    for (std::uint32_t merged = parent.info.merged; merged > 0; merged--)
      caller = &code_.of_function(caller->merged_callee);
    return caller->name_hash == code.name_hash ? code.inlined : 0;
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
    if (hooked != frame_ || !code.has(CodeInfo::kLibraryCall | CodeInfo::kHasStandIn)) return false;
    // A library call and the function that it reaches are one call.
    PathCache::Call call{};
    if (count_ > 0 && cache_.unwound[count_ - 1].code->name_hash == code.name_hash &&
        !cache_.unwound[count_ - 1].code->has(CodeInfo::kLibraryCall)) {
      call = cache_.unwound[--count_];
    }
    call.code = &code;
    cache_.unwound[count_++] = call;
    site.return_address = hooked->return_address;
    frame_ = hooked->parent;
    return true;
  }

  static bool go_to_caller(const UnwindRule& rule, CallSite& site) {
    const std::uint64_t base =
        rule.frame_base == machine::kFramePointerNumber ? site.frame_pointer : site.stack_pointer;
    const std::uint64_t frame = base + rule.frame_offset;
    if (!rule.is_known || frame - site.stack_pointer - 1 >= kLargestFrame) return false;
    const auto saved = [&](std::int32_t offset) {
      return *reinterpret_cast<const std::uint64_t*>(frame + offset);
    };
    site.return_address = saved(rule.return_address.offset);
    if (rule.frame_pointer.place == SavedRegister::Place::kAtFrameAddress)
      site.frame_pointer = saved(rule.frame_pointer.offset);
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
      const CodeEntry& entry = code_.at(address);
      const CodeInfo& code = entry.info;
      if (is_first && code.function != 0) {
        result_.is_from_allocator = code.has(CodeInfo::kAllocator);
        is_first = false;
      }
      if (code.has(CodeInfo::kInterpreter) && is_interpreted(*frame_)) return;
      if (code.has(CodeInfo::kTraced) && !may_lack_frames) {
        traced_ = {&code, address, code.inlined};
        return;
      }
      if (!code.has(CodeInfo::kHidden)) {
        cache_.unwound[count_++] = {&code, address, code.inlined};
      } else if (code.function != 0 && first_hidden_ == nullptr) {
        first_hidden_ = &code;
      }
      if (!go_to_caller(entry.rule, site)) return;
      // The function that has the innermost frame is not to be counted twice.
      if (code.has(CodeInfo::kTraced) && returns_to_hook(site.return_address & kAddressBits) &&
          frame_->info.function == code.function) {
        traced_ = cache_.unwound[--count_];
        return;
      }
    }
  }

  // With the inlined calls around it, which come first.
  PathId extend_by_inlined(PathId path, std::uint32_t inlined) {
    if (inlined == 0) return path;
    const CodeInfo& code = code_.of_inlined_call(inlined);
    return ledger::extend_path(extend_by_inlined(path, code.inlined), code.function);
  }

  // Extends the path. `extend` runs only if the thread's last path went on differently here.
  void step(PathCache::Step next, const auto& extend) {
    if (depth_ == cache_.capacity) return;
    PathCache::Step& cached = cache_.steps()[depth_];
    if (depth_ >= cache_.depth || cached.site != next.site || cached.function != next.function ||
        cached.merged != next.merged) {
      cache_.depth = depth_;
      order_for_signals();
      next.path = extend();
      cached = next;
      order_for_signals();
      cache_.depth = depth_ + 1;
    }
    result_.id = cached.path;
    depth_++;
  }

  void step_into_function(std::uint32_t function) {
    step({.function = function}, [&] { return ledger::extend_path(result_.id, function); });
  }

  void step_into_inlined(std::uint32_t inlined) {
    if (inlined == 0) return;
    step({.site = inlined}, [&] { return extend_by_inlined(result_.id, inlined); });
  }

  // Adds the frame's call, and the first `merged` of the calls that it stands for too.
  void step_into_frame(const Frame& frame, std::uint32_t merged) {
    step({frame.return_address, frame.info.function, merged}, [&] {
      std::uint32_t function = frame.info.function;
      PathId path = extend_by_inlined(result_.id, inlined_caller_of(frame));
      path = ledger::extend_path(path, function);
      for (std::uint32_t left = merged; left > 0; left--) {
        const CodeInfo& code = code_.of_function(function);
        function = code.merged_callee;
        path = ledger::extend_path(extend_by_inlined(path, code.inlined), function);
      }
      return path;
    });
  }

  void follow_frames_to(const Frame* last) {
    for (const Frame* frame = &thread_.root; frame != last;) {
      frame = frame->next;
      step_into_frame(*frame, frame->info.merged);
    }
  }

  // The path has reached the call's function. That has asked, or one that is inlined into it.
  void end_in(const PathCache::Call& call) {
    const std::uint32_t asker = asker_among(call.inlined);
    step_into_inlined(asker);
    result_.name_hash = (asker != 0 ? code_.of_inlined_call(asker) : *call.code).name_hash;
    result_.return_address = call.return_address;
  }

  CallPath ending_in_unwound_call(std::uint32_t index) {
    follow_frames_to(frame_);
    std::uint32_t inlined = traced_.inlined;
    for (std::uint32_t next = count_; next-- > index;) {
      step_into_inlined(inlined);
      step_into_function(cache_.unwound[next].code->function);
      inlined = cache_.unwound[next].inlined;
    }
    end_in(cache_.unwound[index]);
    return result_;
  }

  bool end_in_open_call() {
    PathCache::Call inside = traced_;  // Where the frame's innermost call has made the next.
    for (const Frame* frame = frame_; frame != &thread_.root; frame = frame->parent) {
      if (is_interpreted(*frame)) {
        inside = {};
        if ((frame->info.flags & (SiteInfo::kLibrary | SiteInfo::kBuiltin)) != 0) continue;
        follow_frames_to(frame);
        result_.name_hash = name_hash_of(*frame);
        return true;
      }
      PathCache::Call asker{};
      std::uint32_t function = frame->info.function, asker_depth = 0;
      for (std::uint32_t depth = 0; depth <= frame->info.merged; depth++) {
        const CodeInfo& code = code_.of_function(function);
        const PathCache::Call call =
            depth == frame->info.merged
                ? PathCache::Call{&code, inside.return_address, inside.inlined}
                : PathCache::Call{&code, 0, code.inlined};
        if (!is_passed_over(code, count_ == 0 && frame == frame_) ||
            asker_among(call.inlined) != 0) {
          asker = call;
          asker_depth = depth;
        }
        function = code.merged_callee;
      }
      if (asker.code != nullptr) {
        follow_frames_to(frame->parent);
        step_into_frame(*frame, asker_depth);
        end_in(asker);
        return true;
      }
      inside.return_address =
          returns_to_hook(frame->return_address) ? 0 : frame->return_address & kAddressBits;
      inside.inlined = inlined_caller_of(*frame);
    }
    return false;
  }

  Thread& thread_;
  PathCache& cache_;
  CodeMap code_;
  const Frame* frame_;  // The innermost open call that unwinding has not passed.
  std::uint32_t count_ = 0;
  std::uint32_t depth_ = 0;
  PathCache::Call traced_{};  // The return into frame_'s function.
  const CodeInfo* first_hidden_ = nullptr;
  CallPath result_;
};

}  // namespace

CallPath find_call_path(Thread& thread, CallSite site) {
  if (thread.paths == nullptr) {
    const std::uint32_t capacity = process.settings.ring.max_stack + 2 * kMostUnwound + 1;
    auto* const cache =
        static_cast<PathCache*>(allocate(sizeof(PathCache) + capacity * sizeof(PathCache::Step)));
    if (cache == nullptr) return {};
    cache->capacity = capacity;
    thread.paths = cache;
  }
  return PathFinder(thread).find(site);
}

}  // namespace mixtrace::runtime
