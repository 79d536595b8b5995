// What the bridge to CPython and the recorder say to each other.
//
// The recorder finds the interpreter's functions and hands them over as bindings. Python functions
// exist only at run time, so the bridge asks about each when it first runs:
//
//   kPython   Question, then the bytes of its four texts -> Answer
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/plan.h"

namespace mixtrace::protocol::python {

enum Use : std::uint8_t {
  kAlways = 0,
  kOptional = 1 << 0,    // Only some versions have it.
  kHot = 1 << 1,         // Called where hooks record, so the bridge gets a way round its hook.
  kStandIn311 = 1 << 2,  // Bound in 3.11 alone, where the bridge stands in for it.
  kStandIn = 1 << 3,     // The bridge stands in for it in every version, if it can be patched.
};

// X(name, use, signature). The types are those of python/bridge/api.h.
#define MIXTRACE_PYTHON_API(X)                                                                \
  X(PySys_AddAuditHook, kAlways, int(int (*)(const char*, Object*, void*), void*))            \
  X(PyMem_GetAllocator, kAlways, void(int, Allocator*))                                       \
  X(PyMem_SetAllocator, kAlways, void(int, Allocator*))                                       \
  X(Py_IsInitialized, kHot, int())                                                            \
  X(Py_GetVersion, kAlways, const char*())                                                    \
  X(Py_AtExit, kAlways, int(void (*)()))                                                      \
  X(Py_BuildValue, kAlways, Object*(const char*, ...))                                        \
  X(Py_DecRef, kHot, void(Object*))                                                           \
  X(PyErr_Fetch, kAlways, void(Object**, Object**, Object**))                                 \
  X(PyErr_Restore, kAlways, void(Object*, Object*, Object*))                                  \
  X(PyErr_Clear, kHot, void())                                                                \
  X(PyObject_Type, kAlways, Object*(Object*))                                                 \
  X(PyObject_GetAttrString, kAlways, Object*(Object*, const char*))                           \
  X(PyObject_GetAttr, kHot, Object*(Object*, Object*))                                        \
  X(PyObject_GenericGetAttr, kHot, Object*(Object*, Object*))                                 \
  X(PyObject_Hash, kHot, long(Object*))                                                       \
  X(PyObject_CallMethod, kAlways, Object*(Object*, const char*, const char*, ...))            \
  X(PyBytes_AsStringAndSize, kHot, int(Object*, char**, long*))                               \
  X(PyCapsule_GetPointer, kAlways, void*(Object*, const char*))                               \
  X(PyCFunction_NewEx, kAlways, Object*(const MethodDefinition*, Object*, Object*))           \
  X(PyDict_GetItem, kAlways, Object*(Object*, Object*))                                       \
  X(PyDict_GetItemString, kAlways, Object*(Object*, const char*))                             \
  X(PyDict_Next, kAlways, int(Object*, long*, Object**, Object**))                            \
  X(PyInstanceMethod_New, kAlways, Object*(Object*))                                          \
  X(PyLong_AsLongLongAndOverflow, kHot, long long(Object*, int*))                             \
  X(PyMethod_New, kAlways, Object*(Object*, Object*))                                         \
  X(PyModule_GetDict, kAlways, Object*(Object*))                                              \
  X(PyTuple_GetItem, kAlways, Object*(Object*, long))                                         \
  X(PyType_Ready, kStandIn, int(Object*))                                                     \
  X(_PyType_Lookup, kAlways, Object*(Object*, Object*))                                       \
  X(PyUnicode_InternFromString, kAlways, Object*(const char*))                                \
  X(PyUnicode_GetLength, kAlways, long(Object*))                                              \
  X(PyUnicode_ReadChar, kAlways, std::uint32_t(Object*, long))                                \
  X(PySys_GetObject, kAlways, Object*(const char*))                                           \
  X(PyEval_GetBuiltins, kAlways, Object*())                                                   \
  X(PyEval_GetGlobals, kAlways, Object*())                                                    \
  X(PyInterpreterState_Main, kAlways, void*())                                                \
  X(PyThreadState_Get, kHot, void*())                                                         \
  X(PyUnstable_Eval_RequestCodeExtraIndex, kAlways, long(void (*)(void*)))                    \
  X(PyUnstable_Code_GetExtra, kHot, int(Object*, long, void**))                               \
  X(PyUnstable_Code_SetExtra, kAlways, int(Object*, long, void*))                             \
  X(PyEval_GetFrame, kOptional, void*())                                                      \
  X(PyFrame_GetVar, kOptional, Object*(void*, Object*))                                       \
  X(PyCode_GetCode, kOptional | kHot, Object * (Object*))                                     \
  X(PyObject_Vectorcall, kStandIn311, Object*(Object*, Object* const*, std::size_t, Object*)) \
  X(PyObject_Call, kStandIn311, Object*(Object*, Object*, Object*))                           \
  X(_PyEval_EvalFrameDefault, kOptional, void())                                              \
  X(_PyInterpreterState_GetEvalFrameFunc, kOptional | kHot, FrameEvaluator * (void*))         \
  X(_PyInterpreterState_SetEvalFrameFunc, kOptional | kHot, void(void*, FrameEvaluator*))

enum class Api : std::uint32_t {
#define MIXTRACE_PYTHON_ENUMERATOR(name, use, signature) name,
  MIXTRACE_PYTHON_API(MIXTRACE_PYTHON_ENUMERATOR)
#undef MIXTRACE_PYTHON_ENUMERATOR
  // Bound with the others. The bridge clears it, and so knows a library that is loaded anew.
  kUnseen,
};

constexpr Binding binding_of(Api function) {
  return binding(BindingFamily::kPython, static_cast<std::uint32_t>(function));
}

enum class Topic : std::uint32_t {
  kStart,      // name: the version. file: that of the `encodings` package.
  kRunFile,    // file: the script.
  kRunModule,  // module: what follows -m.
  kPlace,      // Is this code a library's? module, file, module_file.
  kFunction,   // The same with name and line, to have an id.
  kBuiltin,    // name, and perhaps module. Anything that has no Python source to show.
  kClass,      // The same for a constructor, with module_file. The standard library's get no id.
  kTrouble,    // line: a Trouble. name: the version.
};

enum class Trouble : std::uint32_t {
  kUnknownVersion,
  kUnknownLayout,
  kNoToolId,
  kSubinterpreter,
  kOtherProfiler,
  kDeepRecursion,
};

inline constexpr std::uint32_t kLongestText = 1024;

struct Question {
  Topic topic = Topic::kStart;
  std::uint32_t program = 0;  // From the last answer that gave one.
  std::uint32_t line = 0;
  std::uint32_t name_size = 0, module_size = 0, file_size = 0, module_file_size = 0;
};

// Which calls of library functions are recorded.
enum class LibraryCalls : std::uint8_t { kNone, kByProgram, kAll };

// Holds for an interpreter, from kStart or kRun... on.
struct Policy {
  std::uint32_t program = 0;  // Names the rule that tells the program's code from libraries.
  LibraryCalls library_calls = LibraryCalls::kNone;
  bool is_embedded = false;  // Native code is the program too.
  bool prunes = false;       // Code that can call no recorded built-in need not be watched.
};

struct Answer {
  Policy policy;
  std::uint32_t function = 0;  // 0 if its calls are not recorded.
  bool is_library = false;
  bool is_plain = false;     // No filter but -t applies to it.
  bool is_importer = false;  // A module that runs directly inside it is being imported.
};

}  // namespace mixtrace::protocol::python
