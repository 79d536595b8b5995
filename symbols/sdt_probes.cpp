#include "symbols/sdt_probes.h"

#include "symbols/elf_file_impl.h"

namespace mixtrace::symbols {
namespace {

constexpr std::uint32_t kProbeNote = 3;

struct ProbeAddresses {
  std::uint64_t probe, base, semaphore;
};

constexpr std::uint64_t padded(std::uint64_t size) { return (size + 3) / 4 * 4; }

}  // namespace

std::vector<SdtProbe> read_sdt_probes(const ElfFile& file) {
  std::vector<SdtProbe> probes;
  const Section* const section = file.find_section(".note.stapsdt");
  if (section == nullptr) return probes;
  const Section* const base = file.find_section(".stapsdt.base");
  for (Bytes notes = file.impl().section_bytes(*section); notes.size() >= sizeof(Elf64_Nhdr);) {
    const auto header = record_at<Elf64_Nhdr>(notes);
    const std::uint64_t start = sizeof header + padded(header.n_namesz);
    const bool is_probe =
        header.n_type == kProbeNote && string_at(notes, sizeof header) == "stapsdt";
    const Bytes body = slice(notes, start, header.n_descsz);
    notes = slice(notes, start + padded(header.n_descsz));
    if (!is_probe) continue;

    const auto addresses = record_at<ProbeAddresses>(body);
    // Tools that move a linked file leave the notes as they were.
    const std::uint64_t shift = base != nullptr ? base->address - addresses.base : 0;
    SdtProbe probe{.address = addresses.probe + shift,
                   .semaphore = addresses.semaphore != 0 ? addresses.semaphore + shift : 0};
    std::uint64_t offset = sizeof addresses;
    for (std::string_view* text : {&probe.provider, &probe.name, &probe.arguments}) {
      *text = string_at(body, offset);
      offset += text->size() + 1;
    }
    if (!probe.name.empty() && file.impl().is_code(probe.address)) probes.push_back(probe);
  }
  return probes;
}

}  // namespace mixtrace::symbols
