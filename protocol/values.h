// How values are packed, in the ring and in a trace alike.
//
// A payload is the bytes that go with one entry, exit or marker: a sequence of values, each a
// ValueHeader and then `size` bytes, without padding. It describes itself, so it needs no table
// to be read, and specs may change while the program runs.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

// The letters of the first group are those of uftrace's specs, and the bytes are as it keeps them.
enum class ValueFormat : char {
  kDefault = 'd',  // Integers are little-endian, of 1, 2, 4 or 8 bytes.
  kSigned = 'i',
  kUnsigned = 'u',
  kHex = 'x',
  kOctal = 'o',
  kChar = 'c',
  kPointer = 'p',  // Its name is the symbol that it points into, if any.
  kEnum = 'e',     // Its name is the type's, and its label the enumerators.
  kFloat = 'f',    // 4, 8 or 10 bytes.
  kString = 's',   // Without a NUL.
  kStdString = 'S',
  kStruct = 't',  // Its name is the type's.

  kBoolean = 'b',   // One byte.
  kNone = 'n',      // No bytes.
  kTypeName = 'T',  // An object of which only the name of its type is kept, as the bytes.

  kOptimisedOut = '?',  // No bytes. The compiler does not pass the value, or does not say where.

  // Not an argument: the return address of an entry. Its name is the caller's symbol, and its label
  // "FILE:LINE" or else "+0xOFFSET".
  kCallSite = '<',

  // These are not values, but describe the one before them.
  kName = 'N',
  kLabel = 'L',
};

// A slot is N for argN, this plus N for fpargN, and 0 for anything else.
inline constexpr std::uint8_t kFloatSlots = 128;

struct ValueHeader {
  ValueFormat format = ValueFormat::kDefault;
  std::uint8_t slot = 0;
  std::uint16_t size = 0;
};
static_assert(sizeof(ValueHeader) == 4);

}  // namespace mixtrace::protocol
