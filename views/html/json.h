// Writes the page's data, with RapidJSON.
//
// Every value has a name. A list of 100,000 objects would spend most of its bytes on repeating
// those names, so a long list is written as a table that gives them once:
//
//   "arrows": {"fields": ["sender", "sent"], "cells": [[0, 120], [1, 135]]}
//
// page/parts.js turns each such table back into a list of objects as it loads the data.
#pragma once

// RapidJSON 1.1 asks whether an empty buffer has room by adding to its null pointer.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/internal/stack.h>
#ifdef __clang__
#pragma clang attribute pop
#endif
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cassert>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "views/table/row_table.h"

namespace mixtrace::views::html {

class Json {
 public:
  using Body = std::function<void()>;  // Writes what is inside.

  // Raw text from the trace. It is made printable, and cut if it is longer than this.
  struct Text {
    std::string_view text;
    std::size_t longest = 400;
  };

  void value(Text text);
  void value(std::string_view text) { value(Text{text}); }
  void value(double number) { cell(number); }
  template <std::integral Number>
  void value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      writer_.Bool(number);
    } else if constexpr (std::signed_integral<Number>) {
      writer_.Int64(number);
    } else {
      writer_.Uint64(number);
    }
  }
  void value(const Body& write) { write(); }
  // With the digits that CSV has.
  void cell(const RowTable::Value& cell, RowTable::Kind kind = RowTable::kReal);

  // The name of the next value, inside an object.
  Json& key(std::string_view name);
  template <typename Value>
  void field(std::string_view name, const Value& each) {
    key(name).value(each);
  }

  void object(const Body& write_fields);
  void list(const Body& write_values);
  void table(const std::vector<std::string_view>& fields, const Body& write_rows);
  // Inside a table. It may leave out the last fields.
  template <typename... Values>
  void row(const Values&... values) {
    assert(sizeof...(values) <= field_count_);
    writer_.StartArray();
    (value(values), ...);
    writer_.EndArray();
  }

  // Safe inside a script element.
  std::string finish() const;

 private:
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
  std::size_t field_count_ = 0;  // Of the open table.
};

}  // namespace mixtrace::views::html
