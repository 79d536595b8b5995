#include "views/common/escape.h"

#include <algorithm>
#include <utility>

#include "utils/text.h"

namespace mixtrace::views {
namespace {

// `replacement` gives null for a character that stays.
void append_replacing(std::string& to, std::string_view text, const char* (*replacement)(char)) {
  for (const char letter : text) {
    if (const char* other = replacement(letter)) {
      to += other;
    } else {
      to += letter;
    }
  }
}

std::string replacing(std::string_view text, const char* (*replacement)(char)) {
  std::string result;
  append_replacing(result, printable(text), replacement);
  return result;
}

const char* in_json(char letter) {
  return letter == '"' ? "\\\"" : letter == '\\' ? "\\\\" : nullptr;
}

const char* in_element(char letter) {
  return letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : letter == '&' ? "&amp;" : nullptr;
}

const char* in_attribute(char letter) {
  return letter == '"' ? "&quot;" : letter == '\'' ? "&#39;" : in_element(letter);
}

// Mermaid undoes HTML's entities before it parses, so only its own protect a label. A backtick
// would start Markdown, and %% a directive.
const char* in_mermaid(char letter) {
  constexpr std::pair<char, const char*> kEntities[] = {
      {'"', "#quot;"}, {'<', "#lt;"}, {'>', "#gt;"}, {'&', "#amp;"},
      {'#', "#35;"},   {'%', "#37;"}, {'`', "#96;"}, {'\\', "#92;"}};
  for (const auto& [special, entity] : kEntities) {
    if (letter == special) return entity;
  }
  return nullptr;
}

// For the code of "ESC [ code m".
std::string_view tag_of_colour(std::string_view code) {
  constexpr std::pair<std::string_view, std::string_view> kTags[] = {
      {"0", "</span>"},
      {"1", "<span style='font-weight:bold'>"},
      {"31", "<span style='color:red'>"},
      {"91", "<span style='color:red'>"},
      {"32", "<span style='color:green'>"},
      {"33", "<span style='color:yellow'>"},
      {"34", "<span style='color:blue'>"},
      {"94", "<span style='color:blue'>"},
      {"35", "<span style='color:magenta'>"},
      {"36", "<span style='color:cyan'>"},
      {"90", "<span style='color:gray'>"}};
  for (const auto& [known, tag] : kTags) {
    if (code == known) return tag;
  }
  return "<span>";
}

}  // namespace

std::string json_text(std::string_view text) { return replacing(text, in_json); }
std::string html_text(std::string_view text) { return replacing(text, in_attribute); }
std::string mermaid_text(std::string_view text) { return replacing(text, in_mermaid); }

std::string folded_text(std::string_view text) {
  return replacing(text, [](char letter) { return letter == ';' ? "," : nullptr; });
}

void append_terminal_text_as_html(std::string& html, std::string_view text) {
  while (!text.empty()) {
    const std::size_t start = text.find("\033[");
    append_replacing(html, text.substr(0, start), in_element);
    const std::size_t end = text.find('m', start);
    if (end == text.npos) return;
    html += tag_of_colour(text.substr(start + 2, end - start - 2));
    text.remove_prefix(end + 1);
  }
}

}  // namespace mixtrace::views
