#include "python/bridge/values.h"

#include "protocol/capture.h"
#include "python/bridge/calls.h"

namespace mixtrace::runtime::python {
namespace {

using protocol::Capture;
using protocol::ValueFormat;
using protocol::ValueHeader;

constexpr std::uint32_t kLongestText = protocol::kLongestString + 1;
constexpr std::int64_t kLongestInteger = 300;  // In bits. Its digits still fit.

class Packer {
 public:
  // `wish` has the slot, and the format if the value turns out an integer.
  void add(ValueHeader wish, Object* value) {
    if (size_ > protocol::kMostValueBytes) return;
    ValueHeader header = pack(wish.format, value, buffer_ + size_ + sizeof header);
    header.slot = wish.slot;
    __builtin_memcpy(buffer_ + size_, &header, sizeof header);
    size_ += sizeof header + header.size;
  }

  Bytes bytes() const { return {protocol::kPayloadAttachment, buffer_, size_}; }

 private:
  static ValueHeader text(ValueFormat format, std::uint32_t size) {
    return {format, 0, static_cast<std::uint16_t>(size)};
  }

  static ValueHeader pack(ValueFormat wish, Object* value, char* to) {
    if (value == interpreter.none) return {ValueFormat::kNone};
    if (type_of(value) == type_of(interpreter.true_value)) {
      *to = value == interpreter.true_value ? 1 : 0;
      return {ValueFormat::kBoolean, 0, 1};
    }
    if (has_type_flag(value, TypeFlag::kString)) return pack_string(value, to);
    if (is_instance(value, interpreter.float_type)) {
      __builtin_memcpy(to, &member<char>(value, 0), sizeof(double));
      return {ValueFormat::kFloat, 0, sizeof(double)};
    }
    if (has_type_flag(value, TypeFlag::kInt)) {
      int overflow = 0;
      const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
      __builtin_memcpy(to, &number, sizeof number);
      const bool has_base = wish == ValueFormat::kHex || wish == ValueFormat::kOctal;
      if (overflow == 0) return {has_base ? wish : ValueFormat::kSigned, 0, sizeof number};
    }
    return pack_type(value, to);
  }

  // The end of one that is too long becomes dots, as in a C string.
  static ValueHeader pack_string(Object* value, char* to) {
    constexpr std::uint32_t kLongestLetter = 4, kDots = 3;
    std::uint32_t size = copy_string(value, to, protocol::kLongestString + kLongestLetter);
    if (size > protocol::kLongestString) {
      size = copy_string(value, to, kLongestText - kDots);
      for (std::uint32_t i = 0; i < kDots; i++) to[size++] = '.';
    }
    return text(ValueFormat::kString, size);
  }

  // A number that no format can hold follows the name of its type, as text.
  static ValueHeader pack_type(Object* value, char* to) {
    std::uint32_t size = 0;
    for (const char* name = name_of_type(type_of(value)); *name != '\0' && size < kLongestText;)
      to[size++] = *name++;
    if (type_of(value) == interpreter.complex_type || is_printable_integer(value)) {
      to[size++] = ' ';
      size += copy_string(Reference(PyObject_CallMethod(value, "__repr__", nullptr)), to + size,
                          kLongestText - size);
    }
    return text(ValueFormat::kTypeName, size);
  }

  static bool is_printable_integer(Object* value) {
    return type_of(value) == base_of_type(type_of(interpreter.true_value)) &&
           integer_of(Reference(PyObject_CallMethod(value, "bit_length", nullptr))) <=
               kLongestInteger;
  }

  std::uint32_t size_ = 0;
  char buffer_[protocol::kMostValueBytes + 2 * kLongestText];
};

// The parameters of running code, in the order of its variables: positional, keyword-only, *args
// and **kwargs.
class Parameters {
 public:
  explicit Parameters(Activation activation)
      : activation_(activation), names_(attribute(activation.code, "co_varnames")) {
    flags_ = integer_attribute(activation.code, "co_flags");
    count_ = integer_attribute(activation.code, "co_argcount") +
             integer_attribute(activation.code, "co_kwonlyargcount") +
             ((flags_ & kVarArgs) != 0 ? 1 : 0) + ((flags_ & kVarKeywords) != 0 ? 1 : 0);
  }

  // Borrowed from the frame. Null if there is no such parameter, or it has been deleted.
  Object* find(long index) const {
    if (index < 0 || index >= count_ || names_ == nullptr) return nullptr;
    Object* const name = PyTuple_GetItem(names_, index);
    if (activation_.frame == nullptr) {
      void* const frame = PyEval_GetFrame && PyFrame_GetVar ? PyEval_GetFrame() : nullptr;
      return frame != nullptr ? static_cast<Object*>(Reference(PyFrame_GetVar(frame, name)))
                              : nullptr;
    }
    const int minor = interpreter.minor_version;
    Object* const* const variables = &field<Object*>(activation_.frame, minor == 11   ? 72
                                                                        : minor == 10 ? 352
                                                                                      : 360);
    // One that an inner function uses is in a cell. Up to 3.10 the cells follow the variables. In
    // 3.11 the code itself makes a cell in the variable's place, and only a generator has yet run.
    const long cell = cell_index(name);
    if (cell < 0 || (minor == 11 && (flags_ & kGeneratorFlags) == 0)) return variables[index];
    Object* const holder =
        variables[minor == 11 ? index : integer_attribute(activation_.code, "co_nlocals") + cell];
    return holder != nullptr ? member<Object*>(holder, 0) : nullptr;
  }

 private:
  // Names in code are interned.
  long cell_index(Object* name) const {
    const Reference cells = attribute(activation_.code, "co_cellvars");
    for (long index = 0; cells != nullptr && index < member<long>(cells, 0); index++) {
      if (PyTuple_GetItem(cells, index) == name) return index;
    }
    return -1;
  }

  const Activation activation_;
  const Reference names_;
  std::int64_t flags_ = 0, count_ = 0;
};

const Capture* capture_of(std::uint32_t function) {
  return property_of<Capture>(function, protocol::FunctionProperty::kCapture);
}

}  // namespace

Object* argument_of(Activation activation, long index) {
  return Parameters(activation).find(index);
}

void open_call_with_values(Tag tag, const void* key, Activation activation) {
  Packer packer;
  if (const Capture* capture = capture_of(tag.function);
      capture != nullptr && capture->arguments.count > 0) {
    const OwnWork work;
    const Parameters parameters(activation);
    for (std::uint32_t i = 0; i < capture->arguments.count; i++) {
      const ValueHeader wish = capture->sources()[i].header;
      if (Object* const value = parameters.find(wish.slot - 1)) packer.add(wish, value);
    }
  }
  const auto stack_pointer = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa());
  const ThreadAccess thread(stack_pointer);
  if (!thread) return count_refused_entry();
  const Bytes values = packer.bytes();
  open_filtered_call(*thread, tag, key, stack_pointer, values.size > 0 ? &values : nullptr);
}

void close_call_with_result(const void* key, Object* result) {
  const Frame* const frame = innermost_python_frame();
  const Capture* const capture = has_key(frame, key) ? capture_of(frame->info.function) : nullptr;
  if (result == nullptr || capture == nullptr || capture->result.count == 0) return close_call(key);
  Packer packer;
  {
    const OwnWork work;
    packer.add(capture->sources()[capture->arguments.count].header, result);
  }
  const Bytes values = packer.bytes();
  if (const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa())); thread)
    end_reported_call(*thread, reinterpret_cast<std::uint64_t>(key), &values);
}

}  // namespace mixtrace::runtime::python
