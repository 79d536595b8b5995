/* Annotations for mixtrace: named regions, marks, counters, and tracing on and off.
 *
 * Copy this file into your project, or add its folder to the include path. It is C89 and C++98
 * with GNU attributes, and needs no library. In a program that is not being traced, an annotation
 * tests one pointer. With MIXTRACE_DISABLE defined, it compiles to nothing. Either way its
 * arguments are not evaluated, so give them no side effects.
 *
 * A name is a C string or, in C++, anything with data() and size(). It may be made at run time,
 * and need not outlive the macro.
 *
 *   MIXTRACE_REGION(name);           An interval from here to the end of the scope.
 *   MIXTRACE_BEGIN(name);            An interval up to the END of that name. Those of different
 *   MIXTRACE_END(name);              names may overlap in any way.
 *   MIXTRACE_STEP(name, number);     The same three for one pass of a loop, such as a time step.
 *   MIXTRACE_STEP_BEGIN(name, number);
 *   MIXTRACE_STEP_END(name);
 *   MIXTRACE_MARK(name);             An instant.
 *   MIXTRACE_COUNTER(name, value);   Sets a counter of this process.
 *   MIXTRACE_COUNTER_ADD(name, change);
 *   MIXTRACE_TRACING_OFF();          For all threads of this process.
 *   MIXTRACE_TRACING_ON();
 *   MIXTRACE_IS_TRACED()             Whether mixtrace runs this program.
 *
 * Under `record --track=mem`, these charge what the thread allocates to a class. Classes nest.
 *
 *   MIXTRACE_MEMORY_CLASS(name);     From here to the end of the scope.
 *   MIXTRACE_MEMORY_CLASS_BEGIN(name);
 *   MIXTRACE_MEMORY_CLASS_END();     Ends the innermost.
 */
#ifndef MIXTRACE_H
#define MIXTRACE_H

#include <stddef.h>
#include <stdint.h>

/* The binary interface. It never changes, so any build of a program works with any mixtrace.
 *
 * A module has a section "mixtrace_gate" of null pointers. Before the module's constructors run,
 * mixtrace sets each to a function of this type, which it also exports as mixtrace_annotate() for
 * languages that look functions up by name. That function keeps errno and no pointer, is safe in
 * any thread or signal handler, and returns 0 for an operation that it does not know. So new
 * operations only ever take new numbers.
 */
typedef uint64_t mixtrace_gate_function(uint32_t operation, const char* name, size_t name_size,
                                        const char* file, uint32_t line, uint64_t value);

#define MIXTRACE_UP_TO_NUL (~MIXTRACE_CAST_(size_t, 0)) /* As name_size. */

enum mixtrace_operation {
  MIXTRACE_OP_BEGIN = 1,      /* Returns a handle, or 0 if nothing is to be ended. */
  MIXTRACE_OP_END = 2,        /* Takes the name, or else null and the handle as `value`. */
  MIXTRACE_OP_STEP_BEGIN = 3, /* As MIXTRACE_OP_BEGIN. `value` is the number, an int64_t. */
  MIXTRACE_OP_MARK = 4,
  MIXTRACE_OP_COUNTER = 5, /* `value` has the bits of a double. */
  MIXTRACE_OP_COUNTER_ADD = 6,
  MIXTRACE_OP_TRACING_OFF = 7,
  MIXTRACE_OP_TRACING_ON = 8,
  MIXTRACE_OP_MEMORY_CLASS_BEGIN = 16, /* Returns a handle, or 0 if nothing is to be ended. */
  MIXTRACE_OP_MEMORY_CLASS_END = 17    /* `value` is that handle, or 0 for the innermost. */
};

#define MIXTRACE_BEGIN(name) MIXTRACE_SEND_(MIXTRACE_OP_BEGIN, name, 0)
#define MIXTRACE_END(name) MIXTRACE_SEND_(MIXTRACE_OP_END, name, 0)
#define MIXTRACE_REGION(name) MIXTRACE_SCOPED_(MIXTRACE_OP_BEGIN, mixtrace_end_, name, 0)
#define MIXTRACE_STEP_BEGIN(name, number) \
  MIXTRACE_SEND_(MIXTRACE_OP_STEP_BEGIN, name, MIXTRACE_NUMBER_(number))
#define MIXTRACE_STEP_END(name) MIXTRACE_END(name)
#define MIXTRACE_STEP(name, number) \
  MIXTRACE_SCOPED_(MIXTRACE_OP_STEP_BEGIN, mixtrace_end_, name, MIXTRACE_NUMBER_(number))
#define MIXTRACE_MARK(name) MIXTRACE_SEND_(MIXTRACE_OP_MARK, name, 0)
#define MIXTRACE_COUNTER(name, value) \
  MIXTRACE_SEND_(MIXTRACE_OP_COUNTER, name, MIXTRACE_BITS_(value))
#define MIXTRACE_COUNTER_ADD(name, change) \
  MIXTRACE_SEND_(MIXTRACE_OP_COUNTER_ADD, name, MIXTRACE_BITS_(change))
#define MIXTRACE_TRACING_OFF() MIXTRACE_SEND_(MIXTRACE_OP_TRACING_OFF, "", 0)
#define MIXTRACE_TRACING_ON() MIXTRACE_SEND_(MIXTRACE_OP_TRACING_ON, "", 0)
#define MIXTRACE_MEMORY_CLASS(name) \
  MIXTRACE_SCOPED_(MIXTRACE_OP_MEMORY_CLASS_BEGIN, mixtrace_end_class_, name, 0)
#define MIXTRACE_MEMORY_CLASS_BEGIN(name) MIXTRACE_SEND_(MIXTRACE_OP_MEMORY_CLASS_BEGIN, name, 0)
#define MIXTRACE_MEMORY_CLASS_END() MIXTRACE_SEND_(MIXTRACE_OP_MEMORY_CLASS_END, "", 0)

/* What follows is not for use outside this file. */

#ifdef __cplusplus
#define MIXTRACE_CAST_(type, value) static_cast<type>(value)
#else
#define MIXTRACE_CAST_(type, value) ((type)(value))
#endif
#define MIXTRACE_NUMBER_(number) MIXTRACE_CAST_(uint64_t, MIXTRACE_CAST_(int64_t, number))
#define MIXTRACE_PASTE_(a, b) a##b
#define MIXTRACE_JOIN_(a, b) MIXTRACE_PASTE_(a, b)

#if defined(MIXTRACE_DISABLE) || !defined(__GNUC__) || !defined(__ELF__) || defined(__CUDA_ARCH__)

/* sizeof keeps a variable that only an annotation uses from being called unused. */
#define MIXTRACE_IS_TRACED() 0
#define MIXTRACE_BITS_(value) MIXTRACE_CAST_(double, value)
#define MIXTRACE_SEND_(operation, name, value) MIXTRACE_CAST_(void, sizeof(name) + sizeof(value))
#ifdef __cplusplus
#define MIXTRACE_SCOPED_(begin, end, name, value) MIXTRACE_SEND_(begin, name, value)
#else /* A declaration, as it is when enabled. */
#define MIXTRACE_SCOPED_(begin, end, name, value) \
  enum { MIXTRACE_JOIN_(mixtrace_scope_, MIXTRACE_UNIQUE_) = sizeof(&*(name)) + sizeof(value) }
#ifdef __COUNTER__
#define MIXTRACE_UNIQUE_ __COUNTER__
#else
#define MIXTRACE_UNIQUE_ __LINE__
#endif
#endif

#else

/* Nothing here may become a function, which would be traced and end every call path. */
#define MIXTRACE_ALWAYS_ __attribute__((__always_inline__, __no_instrument_function__))
#ifdef __cplusplus
#define MIXTRACE_INLINE_ inline MIXTRACE_ALWAYS_
#if __cplusplus >= 201103L
#define MIXTRACE_NULL_ nullptr
#else
#define MIXTRACE_NULL_ NULL
#endif
extern "C" {
#else
#define MIXTRACE_INLINE_ extern __inline__ __attribute__((__gnu_inline__)) MIXTRACE_ALWAYS_
#define MIXTRACE_NULL_ NULL
#endif

/* Unlike a weak function, this is found whatever the linker, its options and those of dlopen. */
extern mixtrace_gate_function* volatile mixtrace_gate_ __attribute__((__visibility__("hidden")));
__attribute__((__weak__, __visibility__("hidden"), __section__("mixtrace_gate")))
mixtrace_gate_function* volatile mixtrace_gate_;

#ifdef __cplusplus
}
#endif

#define MIXTRACE_IS_TRACED() (__builtin_expect(!!mixtrace_gate_, 0) != 0)
#define MIXTRACE_BITS_(value) mixtrace_bits_(MIXTRACE_CAST_(double, value))

MIXTRACE_INLINE_ uint64_t mixtrace_bits_(double value) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

MIXTRACE_INLINE_ uint64_t mixtrace_send_(uint32_t operation, const char* name, const char* file,
                                         uint32_t line, uint64_t value) {
  return mixtrace_gate_(operation, name, MIXTRACE_UP_TO_NUL, file, line, value);
}

#ifdef __cplusplus
extern "C++" {
template <typename Text>
MIXTRACE_INLINE_ uint64_t
mixtrace_send_(uint32_t operation, const Text& name, const char* file, uint32_t line,
               uint64_t value, char (*)[sizeof(typename Text::value_type) == 1] = MIXTRACE_NULL_) {
  return mixtrace_gate_(operation, name.size() != 0 ? name.data() : "", name.size(), file, line,
                        value);
}
}
#endif

MIXTRACE_INLINE_ void mixtrace_end_(const uint64_t* handle) {
  if (*handle != 0) mixtrace_gate_(MIXTRACE_OP_END, MIXTRACE_NULL_, 0, MIXTRACE_NULL_, 0, *handle);
}

MIXTRACE_INLINE_ void mixtrace_end_class_(const uint64_t* handle) {
  if (*handle != 0)
    mixtrace_gate_(MIXTRACE_OP_MEMORY_CLASS_END, MIXTRACE_NULL_, 0, MIXTRACE_NULL_, 0, *handle);
}

#define MIXTRACE_ASK_(operation, name, value) \
  (MIXTRACE_IS_TRACED() ? mixtrace_send_(operation, name, __FILE__, __LINE__, value) : 0)
#define MIXTRACE_SEND_(operation, name, value) \
  MIXTRACE_CAST_(void, MIXTRACE_ASK_(operation, name, value))
/* `end` is a function that takes the address of what the operation `begin` has returned. */
#define MIXTRACE_SCOPED_(begin, end, name, value)             \
  const uint64_t MIXTRACE_JOIN_(mixtrace_scope_, __COUNTER__) \
      __attribute__((__cleanup__(end), __unused__)) = MIXTRACE_ASK_(begin, name, value)

#endif
#endif
