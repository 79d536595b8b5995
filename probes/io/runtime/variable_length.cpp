#include "probes/io/runtime/variable_length.h"

#include "libmcount/safe_read.h"

namespace mixtrace::runtime::io::hdf5 {
namespace {

// H5T_class_t
enum class Class : int { kString = 3, kCompound = 6, kSequence = 9, kArray = 10 };

// hvl_t
struct Sequence {
  std::uint64_t length;
  Word data;
};

constexpr IoFunction kCloseType = protocol::find_io_function("H5Tclose");

bool can_look_into_types() {
  for (auto helper = static_cast<int>(IoHelper::kTypeClass);
       helper != static_cast<int>(IoHelper::kCount); helper++) {
    if (!has_helper(static_cast<IoHelper>(helper))) return false;
  }
  return bound<void*>(protocol::io_binding(kCloseType)) != nullptr;
}

bool may_hold_descriptors(Class kind) {
  return kind == Class::kString || kind == Class::kCompound || kind == Class::kSequence ||
         kind == Class::kArray;
}

// Where the descriptors lie in an element.
class Layout {
 public:
  explicit Layout(Id type) { add(type, 0); }

  bool is_empty() const { return count_ == 0; }
  bool is_complete() const { return is_complete_; }

  // What the element's data adds to the size of its type. That may be negative, and then wraps.
  std::uint64_t excess_of(Word element) { return excess_of(element, 0, count_); }

 private:
  static constexpr std::uint32_t kMostParts = 256;

  // The parts of the items of a sequence or an array follow it, up to `end`.
  struct Part {
    std::uint64_t item_size;
    std::uint32_t offset, items;
    std::uint32_t end;
    Class kind;
  };

  // Takes over an identifier that we have asked for.
  void add_and_close(Id type, std::uint64_t offset) {
    is_complete_ &= type > 0;
    if (type <= 0) return;
    add(type, offset);
    const Unrecorded unrecorded;
    bound<int (*)(Id)>(protocol::io_binding(kCloseType))(type);
  }

  void add_members(Id type, std::uint64_t offset) {
    const int count = ask<int>(IoHelper::kMemberCount, type);
    for (int member = 0; member < count; member++) {
      if (!may_hold_descriptors(ask<Class>(IoHelper::kMemberClass, type, member))) continue;
      add_and_close(ask<Id>(IoHelper::kMemberType, type, member),
                    offset + ask<std::size_t>(IoHelper::kMemberOffset, type, member));
    }
  }

  // Each look inside a type uses up an identifier, so we first ask whether it is worth it.
  void add(Id type, std::uint64_t offset) {
    const auto kind = ask<Class>(IoHelper::kTypeClass, type);
    const auto has = [&](Class wanted) { return ask<int>(IoHelper::kHasClass, type, wanted) > 0; };
    if (!may_hold_descriptors(kind) ||
        (kind == Class::kString ? ask<int>(IoHelper::kIsVariableText, type) <= 0
                                : !has(Class::kSequence) && !has(Class::kString))) {
      return;
    }
    if (kind == Class::kCompound) return add_members(type, offset);
    if (count_ == kMostParts) {
      is_complete_ = false;
      return;
    }
    const std::uint32_t place = count_++;
    Part part{.offset = static_cast<std::uint32_t>(offset), .kind = kind};
    if (kind != Class::kString) {
      const Id item = ask<Id>(IoHelper::kBaseType, type);
      part.item_size = size_of_type(item).value_or(1);
      part.items = size_of_type(type).value_or(0) / part.item_size;
      add_and_close(item, 0);
    }
    part.end = count_;
    parts_[place] = part;
    if (kind == Class::kArray && count_ == place + 1) count_--;  // Of strings of a fixed length.
  }

  // A read leaves alone the members that the file's type lacks, and those may hold anything.
  bool is_readable(Word address) {
    const Word page = address / page_size;
    Word& known = readable_pages_[page % std::size(readable_pages_)];
    if (known != page && is_page_readable(address)) known = page;
    return page != 0 && known == page;
  }

  std::uint64_t length_of(Word text) {
    Word end = text;
    while (((end != text && end % page_size != 0) || is_readable(end)) &&
           *pointer<const char>(end) != '\0') {
      end++;
    }
    return end - text;
  }

  std::uint64_t excess_of(Word element, std::uint32_t first, std::uint32_t end) {
    std::uint64_t excess = 0;
    for (std::uint32_t place = first; place != end; place = parts_[place].end) {
      const Part& part = parts_[place];
      Sequence items{part.items, element + part.offset};
      if (part.kind == Class::kString) {
        Word text = 0;
        __builtin_memcpy(&text, pointer<const void>(items.data), sizeof text);
        excess += length_of(text) - sizeof text;
        continue;
      }
      if (part.kind == Class::kSequence) {
        __builtin_memcpy(&items, pointer<const void>(items.data), sizeof items);
        if (!is_readable(items.data) ||
            !is_readable(items.data + items.length * part.item_size - 1))
          items.length = 0;
        excess += items.length * part.item_size - sizeof items;
      }
      for (std::uint64_t item = 0; part.end != place + 1 && item < items.length; item++) {
        const Word address = items.data + item * part.item_size;
        if (!is_readable(address) || !is_readable(address + part.item_size - 1)) break;
        excess += excess_of(address, place + 1, part.end);
      }
    }
    return excess;
  }

  Part parts_[kMostParts];
  std::uint32_t count_ = 0;
  bool is_complete_ = true;
  Word readable_pages_[16] = {};
};

struct Measurement {
  Layout layout;
  std::uint64_t bytes;
};

// H5D_operator_t
int add_element(Word element, Id /*type*/, unsigned /*rank*/, Word /*point*/, Measurement* sum) {
  sum->bytes += sum->layout.excess_of(element);
  return 0;
}

}  // namespace

[[gnu::noinline]] bool has_variable_length(Id type) {
  return can_look_into_types() && !Layout(type).is_empty();
}

[[gnu::noinline]] std::optional<std::uint64_t> measure_elements(const Elements& elements) {
  const std::uint64_t size = size_of_type(elements.type).value_or(0);
  Measurement sum{Layout(elements.type), elements.count * size};
  if (!sum.layout.is_complete() || elements.buffer == 0) return std::nullopt;
  if (type_of(elements.selection) != IdType::kDataspace) {
    for (std::uint64_t index = 0; index < elements.count; index++)
      sum.bytes += sum.layout.excess_of(elements.buffer + index * size);
  } else if (ask<int>(IoHelper::kForEachElement, elements.buffer, elements.type, elements.selection,
                      &add_element, &sum) < 0) {
    return std::nullopt;
  }
  return sum.bytes;
}

}  // namespace mixtrace::runtime::io::hdf5
