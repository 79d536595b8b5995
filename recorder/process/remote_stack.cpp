// libunwind gets registers, memory and unwind tables from us. Attaching with ptrace would disturb
// the process and any debugger that is on it, and libunwind's own search of /proc/PID/maps fails
// once patching has split a file's mapping.
#include "recorder/process/remote_stack.h"

#include <dwarf.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <libunwind.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <optional>
#include <unordered_map>

#include "arch/code_facts.h"
#include "symbols/unwind_table.h"
#include "utils/unique_fd.h"

// Exported for remote unwinders, though no header declares it.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kMostFrames = 1'000'000;
constexpr std::size_t kBlockSize = 4096;
constexpr std::uint64_t kAddressBits = (std::uint64_t{1} << 48) - 1;

// A loaded ELF file. It starts with its header.
struct MappedFile {
  std::uint64_t begin = 0, end = 0;
  const symbols::ElfFile* elf = nullptr;  // Null for the runtime, which signs no return address.
  std::uint64_t bias = 0;

  bool contains(std::uint64_t address) const { return address >= begin && address < end; }
};

// The start of .eh_frame_hdr, in the one form that linkers write. Pairs of 32-bit offsets follow.
struct TableHeader {
  std::uint8_t version, pointer_encoding, count_encoding, table_encoding;
  std::int32_t frames;
  std::uint32_t count;

  bool is_usual() const {
    return version == 1 && pointer_encoding == 0x1b && count_encoding == 0x03 &&
           table_encoding == 0x3b;
  }
};

// Emulators and some sandboxes have no process_vm_readv.
bool read_block(int pid, std::uint64_t address, char* to) {
  const iovec local{to, kBlockSize}, remote{reinterpret_cast<void*>(address), kBlockSize};
  const ssize_t count = ::process_vm_readv(pid, &local, 1, &remote, 1, 0);
  if (count >= 0 || errno == EFAULT) return count == kBlockSize;
  const UniqueFd memory(::open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  return ::pread(memory.get(), to, kBlockSize, static_cast<off_t>(address)) == kBlockSize;
}

struct Target {
  int pid;
  protocol::Crash state;
  const std::vector<MappedFile>& files;
  std::unordered_map<std::uint64_t, std::vector<char>> blocks;  // Empty where unreadable.
  std::unordered_map<const symbols::ElfFile*, symbols::UnwindTable> tables;

  std::vector<char>& block_around(std::uint64_t address) {
    const auto [block, is_new] = blocks.try_emplace(address / kBlockSize);
    if (is_new) {
      block->second.resize(kBlockSize);
      if (!read_block(pid, address / kBlockSize * kBlockSize, block->second.data()))
        block->second.clear();
    }
    return block->second;
  }

  template <typename T>
  std::optional<T> read(std::uint64_t address) {
    T value{};
    for (std::size_t i = 0; i < sizeof value; i++) {
      const std::vector<char>& block = block_around(address + i);
      if (block.empty()) return std::nullopt;
      reinterpret_cast<char*>(&value)[i] = block[(address + i) % kBlockSize];
    }
    return value;
  }

  // libunwind 1.6 stops at the unwind instruction that notes a signed return address. So it gets
  // neither those nor the signatures.
  void hide_signing(const MappedFile& file, std::uint64_t address) {
    if (file.elf == nullptr || file.elf->machine() != EM_AARCH64) return;
    const symbols::UnwindTable& table = tables.try_emplace(file.elf, *file.elf).first->second;
    for (const std::uint64_t place : table.signing_instructions(address - file.bias)) {
      std::vector<char>& block = block_around(file.bias + place);
      if (!block.empty()) block[(file.bias + place) % kBlockSize] = DW_CFA_nop;
    }
  }

  bool is_in_a_file(std::uint64_t address) const {
    return std::any_of(files.begin(), files.end(),
                       [&](const MappedFile& file) { return file.contains(address); });
  }

  std::uint64_t without_signature(std::uint64_t word) const {
    const std::uint64_t address = word & kAddressBits;
    return address != word && is_in_a_file(address) ? address : word;
  }

  // 0 if the file has none.
  std::uint64_t find_table(const MappedFile& file) {
    const Elf64_Ehdr header = read<Elf64_Ehdr>(file.begin).value_or(Elf64_Ehdr{});
    std::uint64_t lowest = UINT64_MAX, table = 0;
    for (std::size_t i = 0; i < header.e_phnum; i++) {
      const auto segment = read<Elf64_Phdr>(file.begin + header.e_phoff + i * sizeof(Elf64_Phdr));
      if (segment && segment->p_type == PT_LOAD) lowest = std::min(lowest, segment->p_vaddr);
      if (segment && segment->p_type == PT_GNU_EH_FRAME) table = segment->p_vaddr;
    }
    return table != 0 ? file.begin - lowest + table : 0;
  }
};

int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* info,
                   int need_unwind_info, void* argument) {
  Target& target = *static_cast<Target*>(argument);
  for (const MappedFile& file : target.files) {
    if (!file.contains(address)) continue;
    target.hide_signing(file, address);
    const std::uint64_t table = target.find_table(file);
    const std::optional<TableHeader> header = target.read<TableHeader>(table);
    if (!header || !header->is_usual()) break;
    unw_dyn_info_t found{
        .start_ip = file.begin, .end_ip = file.end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    found.u.rti.segbase = table;
    found.u.rti.table_data = table + sizeof(TableHeader);
    found.u.rti.table_len = header->count * 2 * sizeof(std::int32_t) / sizeof(unw_word_t);
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &found, info, need_unwind_info,
                                              argument);
  }
  return -UNW_ENOINFO;
}

int access_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
                  void* argument) {
  Target& target = *static_cast<Target*>(argument);
  const std::optional<unw_word_t> word = target.read<unw_word_t>(address);
  if (write != 0 || !word) return -UNW_EINVAL;
  const std::uint64_t plain = target.without_signature(*word);
  *value = plain == *word || target.is_in_a_file(address) ? *word : plain;
  return 0;
}

// libunwind numbers the general registers as DWARF does.
int access_register(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
                    void* argument) {
  const Target& target = *static_cast<Target*>(argument);
  const protocol::Crash& state = target.state;
  const bool is_pc = number == planner::dwarf_program_counter();
  if (write != 0 || number < 0 || (!is_pc && number >= std::ssize(state.registers)))
    return -UNW_EBADREG;
  *value = is_pc ? state.pc : target.without_signature(state.registers[number]);
  return 0;
}

struct Stack {
  std::vector<std::uint64_t> frames, interrupted;
};

Stack unwind(int pid, const protocol::Crash& crash, const Image& image) {
  std::vector<MappedFile> files{{image.runtime_begin, image.runtime_end}};
  for (const std::shared_ptr<planner::LoadedModule>& module : image.modules) {
    if (module->file == nullptr) continue;
    files.push_back({module->bias + module->file->begin(), module->bias + module->file->end(),
                     &module->file->elf(), module->bias});
  }
  Target target{.pid = pid, .state = crash, .files = files};
  Stack stack{.frames = {crash.pc}};
  std::vector<std::uint64_t>& frames = stack.frames;
  // A call through a bad pointer faults before any instruction of the callee.
  if (crash.code > 0 && crash.address == crash.pc && !target.read<char>(crash.pc)) {
    std::uint64_t* registers = target.state.registers;
    const auto top = target.read<std::uint64_t>(registers[planner::dwarf_stack_pointer()]);
    if (!top) return stack;
    target.state.pc = planner::undo_call(registers, *top) - 1;
    frames.push_back(target.state.pc);
  }

  unw_accessors_t accessors{
      .find_proc_info = find_procedure,
      .put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {},
      .get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; },
      .access_mem = access_memory,
      .access_reg = access_register};
  unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
  if (space == nullptr) return stack;
  unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
  unw_cursor_t cursor;
  for (bool going = unw_init_remote(&cursor, space, &target) == 0;
       going && frames.size() < kMostFrames && unw_step(&cursor) > 0;) {
    // After a step this tells of the frame that it has left.
    const bool interrupted = unw_is_signal_frame(&cursor) > 0;
    unw_word_t address = 0;
    going = unw_get_reg(&cursor, UNW_REG_IP, &address) == 0 && address != 0;
    if (going) frames.push_back(interrupted ? address : address - 1);
    if (going && interrupted) stack.interrupted.push_back(address);
  }
  unw_destroy_addr_space(space);
  return stack;
}

}  // namespace

std::vector<std::uint64_t> unwind_remote_stack(int pid, const protocol::Crash& crash,
                                               const Image& image) {
  return unwind(pid, crash, image).frames;
}

std::vector<std::uint64_t> interrupted_instructions(int pid, const protocol::Crash& state,
                                                    const Image& image) {
  return unwind(pid, state, image).interrupted;
}

}  // namespace mixtrace::recorder
