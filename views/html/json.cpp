#include "views/html/json.h"

#include <variant>

#include "utils/text.h"

namespace mixtrace::views::html {

void Json::value(Text text) {
  auto& [whole, longest] = text;
  const bool is_cut = whole.size() > longest;
  while (is_cut && longest > 0 && (whole[longest] & 0xc0) == 0x80)
    longest--;  // Inside a character.
  const std::string shown = printable(whole.substr(0, longest)) + (is_cut ? "…" : "");
  writer_.String(shown.data(), static_cast<rapidjson::SizeType>(shown.size()));
}

void Json::cell(const RowTable::Value& cell, RowTable::Kind kind) {
  if (const auto* text = std::get_if<std::string>(&cell)) return value(*text);
  const std::string number = number_text(cell, kind);
  if (number.empty()) {
    writer_.Null();
  } else {
    writer_.RawValue(number.data(), number.size(), rapidjson::kNumberType);
  }
}

Json& Json::key(std::string_view name) {
  value(name);
  return *this;
}

void Json::object(const Body& write_fields) {
  writer_.StartObject();
  write_fields();
  writer_.EndObject();
}

void Json::list(const Body& write_values) {
  writer_.StartArray();
  write_values();
  writer_.EndArray();
}

void Json::table(const std::vector<std::string_view>& fields, const Body& write_rows) {
  field_count_ = fields.size();
  object([&] {
    key("fields").list([&] {
      for (const std::string_view name : fields) value(name);
    });
    key("cells").list(write_rows);
  });
}

std::string Json::finish() const {
  std::string text;
  text.reserve(buffer_.GetSize());
  for (const char letter : std::string_view(buffer_.GetString(), buffer_.GetSize())) {
    // Both "</script" and "<!--" would change how the browser reads the rest of the page.
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace mixtrace::views::html
