// The stand-ins for allocators. Only the outermost call counts, so a block is charged once though
// operator new calls malloc, and malloc calls mmap.
//
// A block is taken out of the table before the allocator gets it back, since another thread may be
// given its address at once.
#include "probes/memory/runtime/stand_ins.h"

#include <sys/mman.h>
#include <unwind.h>

#include <utility>

#include "libmcount/bindings.h"
#include "probes/io/runtime/mapped_files.h"
#include "probes/io/wire.h"
#include "probes/memory/runtime/heap.h"
#include "probes/memory/wire.h"

namespace mixtrace::runtime::memory {
namespace {

using protocol::memory::Shape;

constexpr Word kSeal = 0x6d656d6f72792121;
constexpr Word kMapFailed = ~Word{0};

constinit thread_local const volatile Word* inside_allocator = nullptr;

struct Call {
  CallSite site;
  Word arguments[6];
  Word function;

  // Some of these are variadic.
  Word run_nested() const {
    return reinterpret_cast<Word (*)(Word, ...)>(function)(
        arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }

  // The runtime has no destructors for an exception to run, so the personality below stands in.
  [[gnu::noinline]] Word run() const {
    asm volatile(".cfi_personality 0x1b, mixtrace_leave_allocator");
    volatile Word seal = kSeal;
    inside_allocator = &seal;
    const Word result = run_nested();
    inside_allocator = nullptr;
    return result;
  }
};

Word probe_allocation(const Call& call, Word size) {
  if (is_nested(call.site)) return call.run_nested();
  const Word block = call.run();
  if (block != 0) note_allocation(call.site, Origin::kAllocator, block, size);
  return block;
}

Word probe_posix_memalign(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word error = call.run();
  const Word block = static_cast<int>(error) == 0 ? *reinterpret_cast<Word*>(call.arguments[0]) : 0;
  if (block != 0) note_allocation(call.site, Origin::kAllocator, block, call.arguments[2]);
  return error;
}

// It counts when nested too: a new-handler frees the program's blocks.
Word probe_free(const Call& call) {
  if (Heap* const heap = existing_heap(); heap != nullptr && call.arguments[0] != 0)
    note_release(call.site, *heap, heap->blocks.take(call.arguments[0]));
  return is_nested(call.site) ? call.run_nested() : call.run();
}

Word probe_realloc(const Call& call) {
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

Word probe_resize(const Call& call) {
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
    const Block piece = heap->mappings.take_piece(begin, end, start);
    if (piece.site == 0) return;
    note_release(site, *heap, piece);
  }
}

void release_mappings(const CallSite& site, Word address, Word size) {
  release_range(site, address, end_of_pages(address, size));
}

Word probe_sbrk(const Call& call) {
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
Word probe_mmap(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  const Word address = call.run(), size = call.arguments[1];
  if (address == kMapFailed) return address;
  release_mappings(call.site, address, size);
  if (static_cast<int>(call.arguments[2]) != PROT_NONE && !io::maps_file(call.arguments))
    note_allocation(call.site, Origin::kMapping, address, size);
  return address;
}

Word probe_munmap(const Call& call) {
  if (is_nested(call.site)) return call.run_nested();
  // Else it will fail.
  if (call.arguments[0] % page_size == 0)
    release_mappings(call.site, call.arguments[0], call.arguments[1]);
  return call.run();
}

// As realloc, it is an allocation of the new size.
Word probe_mremap(const Call& call) {
  Heap* const heap = existing_heap();
  if (is_nested(call.site)) return call.run_nested();
  if (heap == nullptr) return call.run();
  const Word old = call.arguments[0], old_end = end_of_pages(old, call.arguments[1]);
  // The kernel may have joined several into one. The highest stands for them until it has moved.
  Word start = 0;
  const Block earlier = heap->mappings.take_piece(old, old_end, start);
  const Word address = call.run();
  if (earlier.site == 0) return address;
  if (address == kMapFailed) {
    heap->mappings.put(start, earlier);
    return address;
  }
  note_release(call.site, *heap, earlier);
  if (start > old) release_mappings(call.site, old, start - old);
  release_mappings(call.site, address, call.arguments[2]);
  note_allocation(call.site, Origin::kMapping, address, call.arguments[2]);
  return address;
}

template <Shape kShape>
Word probe(const Call& call) {
  if constexpr (kShape == Shape::kMalloc) return probe_allocation(call, call.arguments[0]);
  if constexpr (kShape == Shape::kMemalign) return probe_allocation(call, call.arguments[1]);
  if constexpr (kShape == Shape::kCalloc)
    return probe_allocation(call, call.arguments[0] * call.arguments[1]);
  if constexpr (kShape == Shape::kPosixMemalign) return probe_posix_memalign(call);
  if constexpr (kShape == Shape::kFree) return probe_free(call);
  if constexpr (kShape == Shape::kRealloc) return probe_realloc(call);
  if constexpr (kShape == Shape::kResize) return probe_resize(call);
  if constexpr (kShape == Shape::kSbrk) return probe_sbrk(call);
  if constexpr (kShape == Shape::kMmap) return probe_mmap(call);
  if constexpr (kShape == Shape::kMunmap) return probe_munmap(call);
  if constexpr (kShape == Shape::kMremap) return probe_mremap(call);
}

// Laid out as a StandIn.
template <std::uint32_t kSlot>
struct alignas(StandIn) Slot {
  static constexpr protocol::Binding kBinding = protocol::memory::binding_of(kSlot);
  static constexpr Shape kShape = protocol::memory::shape_of(kSlot);

  // A function has one stand-in, so this one serves --track=io too.
  static Word run_as_io(Word a, Word b, Word c, Word d, Word e, Word f) {
    constexpr io::IoFunction kFunction =
        protocol::find_io_function(kShape == Shape::kMmap     ? "mmap"
                                   : kShape == Shape::kMunmap ? "munmap"
                                                              : "mremap");
    Word arguments[] = {a, b, c, d, e, f};
    return io::probe_posix(io::invocation_of<kFunction.number>(arguments, kBinding));
  }

  static Word stand_in(Word a, Word b, Word c, Word d, Word e, Word f) {
    auto function = reinterpret_cast<Word>(bound<void*>(kBinding));
    if constexpr (kShape >= Shape::kMmap) {
      if (is_tracked(protocol::kIoTrack)) function = reinterpret_cast<Word>(run_as_io);
    }
    return probe<kShape>({call_site(), {a, b, c, d, e, f}, function});
  }

  protocol::Binding binding = kBinding;
  decltype(&stand_in) function = stand_in;
};

template <typename>
struct Slots;
template <std::uint32_t... kSlot>
struct Slots<std::integer_sequence<std::uint32_t, kSlot...>> : Slot<kSlot>... {};

using Table = Slots<std::make_integer_sequence<std::uint32_t, protocol::memory::kSlotCount>>;
static_assert(sizeof(Table) == protocol::memory::kSlotCount * sizeof(StandIn));
[[gnu::used, gnu::section("mixtrace_stand_ins")]] alignas(StandIn) constexpr Table kStandIns;

}  // namespace

// A signal handler may jump out of an allocator. The seal is then below the stack pointer, or
// overwritten.
bool is_nested(const CallSite& site) {
  return inside_allocator != nullptr &&
         reinterpret_cast<Word>(inside_allocator) >= site.stack_pointer &&
         *inside_allocator == kSeal;
}

Word probe_mapping(Shape shape, const CallSite& site, const Word* arguments,
                   MappingFunction function) {
  Call call{.site = site, .arguments = {}, .function = reinterpret_cast<Word>(function)};
  __builtin_memcpy(call.arguments, arguments, sizeof call.arguments);
  if (shape == Shape::kMmap) return probe_mmap(call);
  return shape == Shape::kMunmap ? probe_munmap(call) : probe_mremap(call);
}

extern "C" [[gnu::used]] _Unwind_Reason_Code mixtrace_leave_allocator(int /*version*/,
                                                                      _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) inside_allocator = nullptr;
  return _URC_CONTINUE_UNWIND;
}

}  // namespace mixtrace::runtime::memory
