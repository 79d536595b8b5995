// The stand-ins for allocators. Only the outermost call counts, so a block is charged once though
// operator new calls malloc, and malloc calls mmap.
//
// A block is taken out of the table before the allocator gets it back, since another thread may be
// given its address at once.
#include "probes/memory/runtime/stand_ins.h"

#include <sys/mman.h>

#include "libmcount/probe_kit/nesting.h"
#include "probes/io/runtime/mapped_files.h"
#include "probes/io/wire.h"
#include "probes/memory/runtime/heap.h"
#include "probes/memory/wire.h"

namespace mixtrace::runtime::memory {
namespace {

using protocol::memory::Shape;

constexpr Word kMapFailed = ~Word{0};

MIXTRACE_NESTING(allocator_calls);

struct Call {
  CallSite site;
  Word arguments[6];
  Word function;

  // Some of these are variadic.
  Word run_nested() const {
    return reinterpret_cast<Word (*)(Word, ...)>(function)(
        arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }

  [[gnu::noinline]] Word run() const {
    MIXTRACE_END_GUARD_IF_UNWOUND(allocator_calls);
    const NestingGuard guard(allocator_calls, nullptr);
    return run_nested();
  }
};

Word observe_allocation(const Call& call, Word size) {
  if (is_nested(call.site)) return call.run_nested();
  const Word block = call.run();
  if (block != 0) note_allocation(call.site, Origin::kAllocator, block, size);
  return block;
}

Word observe_posix_memalign(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word error = call.run();
  const Word block = static_cast<int>(error) == 0 ? *reinterpret_cast<Word*>(call.arguments[0]) : 0;
  if (block != 0) note_allocation(call.site, Origin::kAllocator, block, call.arguments[2]);
  return error;
}

// It counts when nested too: a new-handler frees the program's blocks.
Word observe_free(const Call& call) {
  if (Heap* const heap = existing_heap(); heap != nullptr && call.arguments[0] != 0)
    note_release(call.site, *heap, heap->blocks.take(call.arguments[0]));
  return is_nested(call.site) ? call.run_nested() : call.run();
}

Word observe_realloc(const Call& call) {
  const Word old = call.arguments[0], size = call.arguments[1];
  Heap* const heap = existing_heap();
  const Block earlier = heap != nullptr && old != 0 ? heap->blocks.take(old) : Block{};
  const bool nested = is_nested(call.site);
  const Word block = nested ? call.run_nested() : call.run();
  if (earlier.site != 0 && block == 0 && size != 0) {
    Block none;
    heap->blocks.put(old, earlier, none);
  } else if (earlier.site != 0) {
    note_release(call.site, *heap, earlier);
  }
  if (block != 0 && !nested) note_allocation(call.site, Origin::kAllocator, block, size);
  return block;
}

Word observe_resize(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word block = call.arguments[0], size = call.arguments[1];
  const Word granted = call.run();
  if (granted < size) return granted;
  if (Heap* const heap = existing_heap()) note_release(call.site, *heap, heap->blocks.take(block));
  note_allocation(call.site, Origin::kAllocator, block, size);
  return granted;
}

void release_range(const CallSite& site, Word begin, Word end) {
  Heap* const heap = existing_heap();
  if (heap == nullptr) return;
  for (Word start = 0;;) {
    const Mapping piece = heap->mappings.take_piece(begin, end, start);
    if (piece.owner == 0) return;
    note_release(site, *heap, {piece.owner, piece.size});
  }
}

void release_mappings(const CallSite& site, Word address, Word size) {
  release_range(site, address, end_of_pages(address, size));
}

Word observe_sbrk(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word old_end = call.run(), change = call.arguments[0];
  if (old_end == kMapFailed || change == 0) return old_end;
  if (static_cast<std::int64_t>(change) < 0) {
    release_range(call.site, old_end + change, old_end);
  } else {
    note_allocation(call.site, Origin::kMapping, old_end, change);
  }
  return old_end;
}

// What cannot be touched is only address space, as under a thread's stack or an allocator's arena.
Word observe_mmap(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word address = call.run(), size = call.arguments[1];
  if (address == kMapFailed) return address;
  release_mappings(call.site, address, size);
  if (static_cast<int>(call.arguments[2]) != PROT_NONE && !io::maps_file(call.arguments))
    note_allocation(call.site, Origin::kMapping, address, size);
  return address;
}

Word observe_munmap(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  // Else it will fail.
  if (call.arguments[0] % page_size == 0)
    release_mappings(call.site, call.arguments[0], call.arguments[1]);
  return call.run();
}

// As realloc, it is an allocation of the new size.
Word observe_mremap(const Call& call) {
  Heap* const heap = existing_heap();
  if (is_nested(call.site)) return call.run_nested();
  if (heap == nullptr) return call.run();
  const Word old = call.arguments[0], old_end = end_of_pages(old, call.arguments[1]);
  // The kernel may have joined several into one. The highest stands for them until it has moved.
  Word start = 0;
  const Mapping earlier = heap->mappings.take_piece(old, old_end, start);
  const Word address = call.run();
  if (earlier.owner == 0) return address;
  if (address == kMapFailed) {
    heap->mappings.put(start, earlier);
    return address;
  }
  note_release(call.site, *heap, {earlier.owner, earlier.size});
  if (start > old) release_mappings(call.site, old, start - old);
  release_mappings(call.site, address, call.arguments[2]);
  note_allocation(call.site, Origin::kMapping, address, call.arguments[2]);
  return address;
}

template <Shape kShape>
Word observe(const Call& call) {
  if constexpr (kShape == Shape::kMalloc) return observe_allocation(call, call.arguments[0]);
  if constexpr (kShape == Shape::kMemalign) return observe_allocation(call, call.arguments[1]);
  if constexpr (kShape == Shape::kCalloc)
    return observe_allocation(call, call.arguments[0] * call.arguments[1]);
  if constexpr (kShape == Shape::kPosixMemalign) return observe_posix_memalign(call);
  if constexpr (kShape == Shape::kFree) return observe_free(call);
  if constexpr (kShape == Shape::kRealloc) return observe_realloc(call);
  if constexpr (kShape == Shape::kResize) return observe_resize(call);
  if constexpr (kShape == Shape::kSbrk) return observe_sbrk(call);
  if constexpr (kShape == Shape::kMmap) return observe_mmap(call);
  if constexpr (kShape == Shape::kMunmap) return observe_munmap(call);
  if constexpr (kShape == Shape::kMremap) return observe_mremap(call);
}

template <std::size_t kSlot>
struct Allocators {
  static constexpr protocol::Binding kBinding = protocol::memory::binding_of(kSlot);
  static constexpr int kArguments = 6;
  static constexpr Shape kShape = protocol::memory::shape_of(kSlot);

  // A function has one stand-in, so this one serves --track=io too.
  static Word run_as_io(Word* arguments) {
    constexpr io::IoFunction kFunction =
        protocol::find_io_function(kShape == Shape::kMmap     ? "mmap"
                                   : kShape == Shape::kMunmap ? "munmap"
                                                              : "mremap");
    return io::observe_posix(io::invocation_of<kFunction.number>(arguments, kBinding));
  }

  [[gnu::always_inline]] static Word handle(Word* words) {
    Word function = address_of(kBinding);
    if constexpr (kShape >= Shape::kMmap) {
      if (is_tracked(protocol::kIoTrack))
        function = as_word(&Signature<kArguments>::gather<run_as_io>);
    }
    return observe<kShape>(
        {call_site(), {words[0], words[1], words[2], words[3], words[4], words[5]}, function});
  }
};
MIXTRACE_STAND_INS(Allocators, protocol::memory::kSlotCount);

}  // namespace

bool is_nested(const CallSite& site) {
  return allocator_calls.around(site.stack_pointer) != nullptr;
}

Word observe_mapping(Shape shape, const CallSite& site, const Word* arguments,
                     MappingFunction function) {
  Call call{.site = site, .arguments = {}, .function = reinterpret_cast<Word>(function)};
  __builtin_memcpy(call.arguments, arguments, sizeof call.arguments);
  if (shape == Shape::kMmap) return observe_mmap(call);
  return shape == Shape::kMunmap ? observe_munmap(call) : observe_mremap(call);
}

}  // namespace mixtrace::runtime::memory
