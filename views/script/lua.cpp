// Only the C API of Lua 5.1 is used. Its macros call functions by name, so none appear here.
#include <cstdio>
#include <lua.hpp>

#include "views/script/interpreter.h"

namespace mixtrace::views {
namespace {

struct LuaApi {
  RuntimeLibrary library{
      "MIXTRACE_LIBLUAJIT", {"libluajit-5.1.so.2", "libluajit-5.1.so"}, "libluajit-5.1-2"};
  MIXTRACE_IMPORT(luaL_newstate);
  MIXTRACE_IMPORT(luaL_openlibs);
  MIXTRACE_IMPORT(luaL_loadbuffer);
  MIXTRACE_IMPORT(lua_close);
  MIXTRACE_IMPORT(lua_createtable);
  MIXTRACE_IMPORT(lua_getfield);
  MIXTRACE_IMPORT(lua_next);
  MIXTRACE_IMPORT(lua_pcall);
  MIXTRACE_IMPORT(lua_pushboolean);
  MIXTRACE_IMPORT(lua_pushlstring);
  MIXTRACE_IMPORT(lua_pushnil);
  MIXTRACE_IMPORT(lua_pushnumber);
  MIXTRACE_IMPORT(lua_rawget);
  MIXTRACE_IMPORT(lua_rawseti);
  MIXTRACE_IMPORT(lua_setfield);
  MIXTRACE_IMPORT(lua_settop);
  MIXTRACE_IMPORT(lua_tolstring);
  MIXTRACE_IMPORT(lua_type);
};

class Lua final : public Interpreter {
 public:
  Lua(const std::string& path, const std::string& source)
      : state_(api_.luaL_newstate(), api_.lua_close), lua_(state_.get()) {
    if (lua_ == nullptr) throw std::bad_alloc();
    api_.luaL_openlibs(lua_);
    push_global("debug");
    api_.lua_getfield(lua_, -1, "traceback");
    const std::string chunk_name = '@' + path;
    const std::string error =
        api_.luaL_loadbuffer(lua_, source.data(), source.size(), chunk_name.c_str()) != 0
            ? take_error()
            : invoke(0).error;
    if (!error.empty()) throw ScriptError("cannot load " + path, error);
  }
  ~Lua() override {
    state_.reset();
    std::fflush(nullptr);
  }

  bool defines(Callback callback) override {
    const bool is_function = push_callback(callback);
    api_.lua_settop(lua_, kTraceback);
    return is_function;
  }

  std::vector<std::string> patterns() override {
    std::vector<std::string> found;
    push_global(kPatternsName);
    if (api_.lua_type(lua_, -1) == LUA_TTABLE) {
      for (api_.lua_pushnil(lua_); api_.lua_next(lua_, -2) != 0; api_.lua_settop(lua_, -2)) {
        if (const char* text = api_.lua_tolstring(lua_, -1, nullptr)) found.emplace_back(text);
      }
    }
    api_.lua_settop(lua_, kTraceback);
    return found;
  }

  CallbackResult begin(const BeginContext& context) override {
    push_callback(Callback::kBegin);
    api_.lua_createtable(lua_, 0, 3);
    api_.lua_pushboolean(lua_, context.recording ? 1 : 0);
    api_.lua_setfield(lua_, -2, "record");
    set("version", context.version);
    set_list("cmds", {context.words.begin(), context.words.end()});
    return invoke(1);
  }

  CallbackResult call(Callback callback, const CallContext& context) override {
    push_callback(callback);
    api_.lua_createtable(lua_, 0, 7);
    set("tid", std::int64_t{context.tid});
    set("depth", std::int64_t{context.depth});
    set("timestamp", Word{context.timestamp});
    set("duration", Word{context.duration});
    set("address", Word{context.address});
    api_.lua_pushlstring(lua_, context.name.data(), context.name.size());
    api_.lua_setfield(lua_, -2, "name");
    if (context.is_start_estimated) {
      api_.lua_pushboolean(lua_, 1);
      api_.lua_setfield(lua_, -2, "estimated_start");
    }
    if (!context.values.empty() && callback == Callback::kEntry) {
      set_list("args", context.values);
    } else if (!context.values.empty()) {
      set(callback == Callback::kExit ? "retval" : "args", context.values.front());
    }
    return invoke(1);
  }

  CallbackResult end() override {
    push_callback(Callback::kEnd);
    return invoke(0);
  }

  void flush_output() override { std::fflush(stdout); }

 private:
  // Between calls the stack holds `debug` and then debug.traceback.
  static constexpr int kTraceback = 2;

  // Raw, since a script may have made the reading of undefined globals an error.
  void push_global(std::string_view name) {
    api_.lua_pushlstring(lua_, name.data(), name.size());
    api_.lua_rawget(lua_, LUA_GLOBALSINDEX);
  }

  bool push_callback(Callback callback) {
    push_global(kCallbackNames[static_cast<std::size_t>(callback)]);
    return api_.lua_type(lua_, -1) == LUA_TFUNCTION;
  }

  void push(const ScriptValue& value) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      api_.lua_pushlstring(lua_, text->data(), text->size());
    } else if (const auto* real = std::get_if<double>(&value)) {
      api_.lua_pushnumber(lua_, *real);
    } else {
      const auto* word = std::get_if<Word>(&value);
      api_.lua_pushnumber(lua_,
                          static_cast<double>(word != nullptr ? static_cast<std::int64_t>(*word)
                                                              : std::get<std::int64_t>(value)));
    }
  }

  void set(const char* key, const ScriptValue& value) {
    push(value);
    api_.lua_setfield(lua_, -2, key);
  }

  void set_list(const char* key, const std::vector<ScriptValue>& values) {
    api_.lua_createtable(lua_, static_cast<int>(values.size()), 0);
    int index = 0;
    for (const ScriptValue& value : values) {
      push(value);
      api_.lua_rawseti(lua_, -2, ++index);
    }
    api_.lua_setfield(lua_, -2, key);
  }

  std::string take_error() {
    const char* text = api_.lua_tolstring(lua_, -1, nullptr);
    std::string error = text != nullptr && *text != '\0' ? text : "an error without a message";
    api_.lua_settop(lua_, kTraceback);
    return error;
  }

  CallbackResult invoke(int argument_count) {
    if (api_.lua_pcall(lua_, argument_count, 0, kTraceback) == 0) return {};
    return {take_error()};
  }

  const LuaApi api_;
  std::unique_ptr<lua_State, void (*)(lua_State*)> state_;
  lua_State* const lua_;
};

}  // namespace

std::unique_ptr<Interpreter> load_lua(const std::string& path, const std::string& source) {
  return std::make_unique<Lua>(path, source);
}

}  // namespace mixtrace::views
