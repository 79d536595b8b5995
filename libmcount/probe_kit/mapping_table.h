// A probe's table of the program's live mappings. Unlike a block of the heap, a mapping can be
// released in part, or together with others.
//
// Each change goes with a system call of the program's, so a lock costs little here.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libmcount/system.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

inline std::uint64_t end_of_pages(std::uint64_t address, std::uint64_t size) {
  return (address + size + page_size - 1) & ~(page_size - 1);
}

struct Mapping {
  std::uint32_t owner = 0;  // Any number that the probe likes; 0 if there is no mapping.
  std::uint64_t size = 0;
};

// All zeros are an empty one.
class MappingTable {
 public:
  // The range must be free. Returns false without memory.
  bool put(std::uint64_t address, Mapping mapping);
  // Takes out one piece that lies between these, and tells where it began; none if there is none.
  Mapping take_piece(std::uint64_t begin, std::uint64_t end, std::uint64_t& address);
  // The owner of the mapping that holds the address; else 0.
  std::uint32_t owner_at(std::uint64_t address) const;

 private:
  struct Range {
    std::uint64_t begin, end;
    std::uint32_t owner;
  };

  std::size_t first_below(std::uint64_t end) const;
  bool insert(std::size_t index, Range range);

  Range* ranges_;  // Descending, as the kernel hands them out.
  std::size_t count_, capacity_;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
