// A call is harmless if its callee is a global, or an attribute of a global module, and is now
// something other than a recorded built-in. Code is watched unless all of its calls are harmless.
#include "python/bridge/bytecode.h"

#include "python/bridge/compiled.h"

namespace mixtrace::runtime::python {
namespace {

constexpr int kCache = 0, kAbsent = -1;

// From each version's dis.opmap.
struct Opcodes {
  int load_global, load_attr, push_null, extended_arg, call, call_kw, call_function_ex;
  int jump_forward, jump_if_false, jump_if_true;  // They matter from 3.13 on.
};
constexpr int kFirstVersion = 11;
constexpr Opcodes kOpcodes[] = {
    {116, 106, 2, 144, 171, kAbsent, 142, kAbsent, kAbsent, kAbsent},
    {116, 106, 2, 144, 171, kAbsent, 142, kAbsent, kAbsent, kAbsent},
    {91, 82, 34, 71, 53, 57, 54, 79, 97, 100},
    {92, 80, 33, 69, 52, 55, 4, 77, 100, 103},
};

struct Instruction {
  int opcode = kAbsent;  // At the end.
  long argument = 0;
  long offset = 0;
  bool is_jumped_to = false;
};

// The targets of the forward jumps that a scan has passed, but not yet reached.
class JumpTargets {
 public:
  void add(long offset) {
    if (count_ < kCapacity) {
      offsets_[count_++] = offset;
    } else if (offset > unknown_until_) {
      unknown_until_ = offset;
    }
  }

  // Forgets the targets up to `offset`, and returns whether there may have been any.
  bool reach(long offset) {
    const int before = count_;
    for (int i = count_ - 1; i >= 0; i--) {
      if (offsets_[i] <= offset) offsets_[i] = offsets_[--count_];
    }
    return count_ != before || offset <= unknown_until_;
  }

 private:
  static constexpr int kCapacity = 32;
  long offsets_[kCapacity];
  int count_ = 0;
  long unknown_until_ = -1;
};

class Scan {
 public:
  Scan(Activation activation, Object* bytes)
      : opcodes_(kOpcodes[interpreter.minor_version - kFirstVersion]),
        activation_(activation),
        names_(attribute(activation.code, "co_names")) {
    PyBytes_AsStringAndSize(bytes, &bytes_, &size_);
    advance();
  }

  std::uint32_t flags() {
    std::uint32_t flags = 0;
    long unexplained_calls = 0;
    bool names_builtin = false;
    while (current_.opcode != kAbsent) {
      if (current_.opcode == opcodes_.load_global) {
        const Global global = read_global();
        if (global.value == nullptr) continue;
        names_builtin |= may_be_recorded(global.value);
        if (global.is_callee && is_callable(global.value)) unexplained_calls--;
        continue;
      }
      if (current_.opcode == opcodes_.call_function_ex) flags |= Tag::kHasStarCall;
      if (is_at_call()) unexplained_calls++;
      advance();
    }
    const bool watch = unexplained_calls != 0 || names_builtin || !interpreter.policy.prunes;
    return watch ? flags | Tag::kCallsBuiltins : flags;
  }

  // The global that the call at `offset` seems to call, or null. Callees and their calls pair up
  // like brackets. A few calls that the compiler adds do not, so the answer can be wrong.
  Object* callee_at(long offset) {
    constexpr unsigned kDeepest = 32;
    Object* callees[kDeepest] = {};
    unsigned top = 0;
    while (current_.opcode != kAbsent && current_.offset < offset) {
      if (current_.opcode == opcodes_.load_global) {
        if (const Global global = read_global(); global.is_callee)
          callees[++top % kDeepest] = global.value;
        continue;
      }
      if (current_.opcode == opcodes_.push_null || is_at_method())
        callees[++top % kDeepest] = nullptr;
      if (is_at_call()) callees[top-- % kDeepest] = nullptr;
      advance();
    }
    return callees[top % kDeepest];
  }

 private:
  struct Global {
    Object* value;  // Null if it is unknown, or a bound method.
    bool is_callee;
  };

  // An instruction may have prefixes, and the room for its cache follows it.
  void advance() {
    const auto byte = [&](long offset) { return static_cast<unsigned char>(bytes_[offset]); };
    for (current_ = {}; next_ + 2 <= size_ && current_.opcode == kAbsent; next_ += 2) {
      current_.argument = current_.argument << 8 | byte(next_ + 1);
      current_.offset = next_;
      if (byte(next_) != opcodes_.extended_arg) current_.opcode = byte(next_);
    }
    while (next_ + 2 <= size_ && byte(next_) == kCache) next_ += 2;
    current_.is_jumped_to = targets_.reach(current_.offset);
    if (current_.opcode == opcodes_.jump_forward || current_.opcode == opcodes_.jump_if_false ||
        current_.opcode == opcodes_.jump_if_true) {
      targets_.add(next_ + 2 * current_.argument);
    }
  }

  bool is_at_call() const {
    return current_.opcode == opcodes_.call || current_.opcode == opcodes_.call_kw ||
           current_.opcode == opcodes_.call_function_ex;
  }

  // 3.11 has an instruction of its own for a method.
  static int method_bit() { return interpreter.minor_version >= 12 ? 1 : 0; }
  bool is_at_method() const {
    return current_.opcode == opcodes_.load_attr && (current_.argument & method_bit()) != 0;
  }

  Object* find(Object* dict, long name_index) const {
    if (dict == nullptr || names_ == nullptr || !has_type_flag(dict, TypeFlag::kDict))
      return nullptr;
    Object* const name = PyTuple_GetItem(names_, name_index);
    return name != nullptr ? PyDict_GetItem(dict, name) : nullptr;
  }

  // Reads a global and the attributes that are taken of it. A callee comes with a null: the low bit
  // of the global's argument pushes it or, from 3.13 on, an instruction after the attributes. If a
  // jump leads among those, as in `(f or math.sqrt)(x)`, the global is only one of several callees.
  Global read_global() {
    Global global{find(activation_.globals(), current_.argument >> 1),
                  (current_.argument & 1) != 0};
    if (global.value == nullptr)
      global.value = find(activation_.builtins(), current_.argument >> 1);
    for (advance(); current_.opcode == opcodes_.load_attr && !current_.is_jumped_to; advance()) {
      if (is_at_method()) return {nullptr, global.is_callee};
      const bool in_module =
          global.value != nullptr && type_of(global.value) == interpreter.module_type;
      global.value = in_module
                         ? find(PyModule_GetDict(global.value), current_.argument >> method_bit())
                         : nullptr;
    }
    if (interpreter.minor_version >= 13 && !global.is_callee &&
        current_.opcode == opcodes_.push_null && !current_.is_jumped_to) {
      global.is_callee = true;
      advance();
    }
    if (global.value != nullptr && type_of(global.value) == interpreter.bound_method_type)
      global.value = nullptr;
    return global;
  }

  const Opcodes& opcodes_;
  const Activation activation_;
  const Reference names_;
  char* bytes_ = nullptr;
  long size_ = 0, next_ = 0;
  Instruction current_;
  JumpTargets targets_;
};

// If a call of sys.setprofile is watched, the new profiler hears of its return without having heard
// of the call. The standard library's `profile` fails an assertion then.
bool sets_profiler(Object* code) {
  const Reference names = attribute(code, "co_names");
  return names != nullptr &&
         integer_of(Reference(PyObject_CallMethod(names, "count", "s", "setprofile"))) != 0;
}

}  // namespace

std::uint32_t flags_for_calls_in(Activation activation) {
  if (sets_profiler(activation.code)) return 0;
  const Reference bytes(PyCode_GetCode ? PyCode_GetCode(activation.code) : nullptr);
  if (bytes == nullptr) return Tag::kCallsBuiltins | Tag::kHasStarCall;
  return Scan(activation, bytes).flags();
}

bool is_star_call(Object* code, long offset) {
  const Reference plain(PyCode_GetCode ? PyCode_GetCode(code) : nullptr);
  char* bytes = nullptr;
  long size = 0;
  if (plain == nullptr || PyBytes_AsStringAndSize(plain, &bytes, &size) != 0) return true;
  return offset < size && static_cast<unsigned char>(bytes[offset]) ==
                              kOpcodes[interpreter.minor_version - kFirstVersion].call_function_ex;
}

bool is_harmless_call(Activation activation, long offset, Object* callable) {
  if (may_be_recorded(callable)) return false;
  const Reference bytes(PyCode_GetCode ? PyCode_GetCode(activation.code) : nullptr);
  return bytes != nullptr && Scan(activation, bytes).callee_at(offset) == callable;
}

}  // namespace mixtrace::runtime::python
