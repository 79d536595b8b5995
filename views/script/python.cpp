// Only the stable ABI is used, so any libpython from 3.8 on serves, whichever headers built this.
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#include <array>
#include <iterator>

#include "views/script/interpreter.h"

namespace mixtrace::views {
namespace {

// Runs in a namespace of its own, before the script.
constexpr const char* kSupport = R"(
import os, sys, types

def load(path, source):
    path = os.path.abspath(os.fsdecode(path))
    if sys.stdout and sys.stdout.encoding.lower() in ("ascii", "ansi_x3.4-1968"):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.path.insert(0, os.path.dirname(path))
    script = types.ModuleType(os.path.splitext(os.path.basename(path))[0])
    script.__file__ = path
    sys.modules.setdefault(script.__name__, script)
    code = compile(source, path, "exec")
    exec(code, vars(script))
    return script

def patterns(script):
    found = getattr(script, "UFTRACE_FUNCS", ())
    return tuple(str(each) for each in ([found] if isinstance(found, str) else found))

def explain(error, frames=None):
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 255
        print(error.code, file=sys.stderr)
        return 1
    import traceback
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()

def flush():
    for stream in sys.stdout, sys.stderr:
        stream.flush()
)";

std::vector<std::string> library_names() {
  constexpr int kOldest = 8;
  constexpr int kNewest = 24;
  const auto name = [](int minor) { return "libpython3." + std::to_string(minor) + ".so.1.0"; };
  std::vector<std::string> names{name(PY_MINOR_VERSION)};
  for (int minor = kNewest; minor >= kOldest; minor--) names.push_back(name(minor));
  return names;
}

struct PythonApi {
  RuntimeLibrary library{"MIXTRACE_LIBPYTHON", library_names(), "libpython3-dev"};
  MIXTRACE_IMPORT(Py_InitializeEx);
  MIXTRACE_IMPORT(Py_FinalizeEx);
  MIXTRACE_IMPORT(Py_DecRef);
  MIXTRACE_IMPORT(Py_CompileString);
  MIXTRACE_IMPORT(PyImport_ExecCodeModule);
  MIXTRACE_IMPORT(PyObject_GetAttrString);
  MIXTRACE_IMPORT(PyObject_CallFunctionObjArgs);
  MIXTRACE_IMPORT(PyCallable_Check);
  MIXTRACE_IMPORT(PyErr_Clear);
  MIXTRACE_IMPORT(PyErr_Fetch);
  MIXTRACE_IMPORT(PyErr_NormalizeException);
  MIXTRACE_IMPORT(PyBool_FromLong);
  MIXTRACE_IMPORT(PyBytes_FromStringAndSize);
  MIXTRACE_IMPORT(PyBytes_AsString);
  MIXTRACE_IMPORT(PyDict_New);
  MIXTRACE_IMPORT(PyDict_SetItem);
  MIXTRACE_IMPORT(PyFloat_FromDouble);
  MIXTRACE_IMPORT(PyLong_AsLong);
  MIXTRACE_IMPORT(PyLong_FromLongLong);
  MIXTRACE_IMPORT(PyLong_FromUnsignedLongLong);
  MIXTRACE_IMPORT(PyTuple_New);
  MIXTRACE_IMPORT(PyTuple_SetItem);
  MIXTRACE_IMPORT(PyTuple_GetItem);
  MIXTRACE_IMPORT(PyTuple_Size);
  MIXTRACE_IMPORT(PyUnicode_DecodeUTF8);
  MIXTRACE_IMPORT(PyUnicode_AsEncodedString);
  MIXTRACE_IMPORT(PyUnicode_InternFromString);
};

class Python final : public Interpreter {
 public:
  Python(const std::string& path, const std::string& source) {
    for (std::size_t i = 0; i < keys_.size(); i++) {
      keys_[i] = own(api_.PyUnicode_InternFromString(kKeyNames[i]));
    }
    if (const Object code = own(api_.Py_CompileString(kSupport, "<mixtrace>", Py_file_input))) {
      support_ = own(api_.PyImport_ExecCodeModule("_mixtrace_script", code.get()));
    }
    if (!support_) {
      throw ScriptError("cannot run " + path, "Python's standard library does not load",
                        "check PYTHONHOME, or name another library in MIXTRACE_LIBPYTHON");
    }
    const Object script = support("load", bytes(path).get(), bytes(source).get());
    const Object patterns = script ? support("patterns", script.get()) : Object();
    if (!patterns) {
      const CallbackResult result = take_exception();
      throw ScriptError("cannot load " + path,
                        result.exit_status ? "it has called exit" : result.error);
    }
    for (Py_ssize_t i = 0; i < api_.PyTuple_Size(patterns.get()); i++) {
      patterns_.push_back(text_of(api_.PyTuple_GetItem(patterns.get(), i)).value_or(""));
    }
    for (std::size_t i = 0; i < callbacks_.size(); i++) {
      callbacks_[i] = own(api_.PyObject_GetAttrString(script.get(), kCallbackNames[i]));
      api_.PyErr_Clear();
      if (api_.PyCallable_Check(callbacks_[i].get()) == 0) callbacks_[i].reset();
    }
  }

  bool defines(Callback callback) override { return function(callback) != nullptr; }
  std::vector<std::string> patterns() override { return patterns_; }

  CallbackResult begin(const BeginContext& context) override {
    const Object dict = own(api_.PyDict_New());
    set(dict, kRecord, api_.PyBool_FromLong(context.recording ? 1 : 0));
    set(dict, kVersion, new_text(context.version));
    set(dict, kCmds, new_tuple({context.words.begin(), context.words.end()}));
    return invoke(Callback::kBegin, dict.get());
  }

  CallbackResult call(Callback callback, const CallContext& context) override {
    const Object dict = own(api_.PyDict_New());
    set(dict, kTid, api_.PyLong_FromLongLong(context.tid));
    set(dict, kDepth, api_.PyLong_FromLongLong(context.depth));
    set(dict, kTimestamp, api_.PyLong_FromUnsignedLongLong(context.timestamp));
    set(dict, kAddress, api_.PyLong_FromUnsignedLongLong(context.address));
    set(dict, kName, new_text(context.name));
    if (context.is_start_estimated) set(dict, kEstimatedStart, api_.PyBool_FromLong(1));
    const std::vector<ScriptValue>& values = context.values;
    if (callback == Callback::kExit) {
      set(dict, kDuration, api_.PyLong_FromUnsignedLongLong(context.duration));
      if (!values.empty()) set(dict, kRetval, new_value(values.front()));
    } else if (callback == Callback::kEvent) {
      set(dict, kArgs, values.empty() ? new_text("") : new_value(values.front()));
    } else if (!values.empty()) {
      set(dict, kArgs, new_tuple(values));
    }
    return invoke(callback, dict.get());
  }

  CallbackResult end() override { return invoke(Callback::kEnd, nullptr); }

  void flush_output() override {
    if (!support("flush")) api_.PyErr_Clear();
  }

 private:
  // clang-format off
  enum Key { kRecord, kVersion, kCmds, kTid, kDepth, kTimestamp, kAddress, kName, kDuration, kArgs, kRetval,
             kEstimatedStart };
  static constexpr const char* kKeyNames[] = {
      "record", "version", "cmds", "tid", "depth", "timestamp", "address", "name", "duration", "args", "retval",
      "estimated_start"};
  // clang-format on

  // Outlives every object, also when the constructor throws.
  struct Runtime : PythonApi {
    Runtime() { Py_InitializeEx(/*install_signal_handlers=*/0); }
    ~Runtime() { Py_FinalizeEx(); }
  };
  struct Release {
    decltype(&::Py_DecRef) release;
    void operator()(PyObject* object) const { release(object); }
  };
  using Object = std::unique_ptr<PyObject, Release>;

  Object own(PyObject* object) const { return {object, {api_.Py_DecRef}}; }
  PyObject* function(Callback callback) const {
    return callbacks_[static_cast<std::size_t>(callback)].get();
  }

  Object bytes(std::string_view text) const {
    return own(api_.PyBytes_FromStringAndSize(text.data(), std::ssize(text)));
  }

  PyObject* new_text(std::string_view text) const {
    PyObject* decoded = api_.PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr);
    if (decoded != nullptr) return decoded;
    api_.PyErr_Clear();
    return api_.PyUnicode_InternFromString("<invalid value>");
  }

  PyObject* new_value(const ScriptValue& value) const {
    if (const auto* text = std::get_if<std::string>(&value)) return new_text(*text);
    if (const auto* real = std::get_if<double>(&value)) return api_.PyFloat_FromDouble(*real);
    if (const auto* word = std::get_if<Word>(&value)) {
      return api_.PyLong_FromUnsignedLongLong(static_cast<std::uint64_t>(*word));
    }
    return api_.PyLong_FromLongLong(std::get<std::int64_t>(value));
  }

  PyObject* new_tuple(const std::vector<ScriptValue>& values) const {
    PyObject* tuple = own_or_throw(api_.PyTuple_New(std::ssize(values))).release();
    Py_ssize_t index = 0;
    for (const ScriptValue& value : values) {
      api_.PyTuple_SetItem(tuple, index++, own_or_throw(new_value(value)).release());
    }
    return tuple;
  }

  Object own_or_throw(PyObject* object) const {
    if (object == nullptr) throw std::bad_alloc();
    return own(object);
  }

  // Takes over `value`.
  void set(const Object& dict, Key key, PyObject* value) const {
    const Object owned = own_or_throw(value);
    if (!dict || api_.PyDict_SetItem(dict.get(), keys_[key].get(), value) != 0)
      throw std::bad_alloc();
  }

  // Nothing if it is not a string.
  std::optional<std::string> text_of(PyObject* object) const {
    const Object encoded = own(api_.PyUnicode_AsEncodedString(object, "utf-8", "backslashreplace"));
    if (encoded) return api_.PyBytes_AsString(encoded.get());
    api_.PyErr_Clear();
    return std::nullopt;
  }

  Object support(const char* name, PyObject* first = nullptr, PyObject* second = nullptr) const {
    const Object helper = own(api_.PyObject_GetAttrString(support_.get(), name));
    if (!helper) return own(nullptr);
    return own(api_.PyObject_CallFunctionObjArgs(helper.get(), first, second, nullptr));
  }

  CallbackResult take_exception() const {
    PyObject* type = nullptr;
    PyObject* error = nullptr;
    PyObject* frames = nullptr;
    api_.PyErr_Fetch(&type, &error, &frames);
    api_.PyErr_NormalizeException(&type, &error, &frames);
    const Object owners[] = {own(type), own(error), own(frames)};
    const Object verdict = support("explain", error, frames);
    if (!verdict) {
      api_.PyErr_Clear();
      return {"an exception that cannot be described"};
    }
    if (std::optional<std::string> text = text_of(verdict.get())) return {std::move(*text)};
    return {.exit_status = static_cast<int>(api_.PyLong_AsLong(verdict.get()))};
  }

  CallbackResult invoke(Callback callback, PyObject* context) const {
    if (own(api_.PyObject_CallFunctionObjArgs(function(callback), context, nullptr))) return {};
    return take_exception();
  }

  Runtime api_;
  std::array<Object, std::size(kKeyNames)> keys_;
  Object support_;
  std::array<Object, std::size(kCallbackNames)> callbacks_;
  std::vector<std::string> patterns_;
};

}  // namespace

std::unique_ptr<Interpreter> load_python(const std::string& path, const std::string& source) {
  return std::make_unique<Python>(path, source);
}

}  // namespace mixtrace::views
