// Text from a traced program, made safe for each format. All of these first make it printable().
#pragma once

#include <string>
#include <string_view>

namespace mixtrace::views {

// For between the quotes of a string. DOT takes the same two escapes.
std::string json_text(std::string_view text);
// For an element's content or a quoted attribute.
std::string html_text(std::string_view text);
// For between the quotes of a label, in a diagram that stands in a web page.
std::string mermaid_text(std::string_view text);
// For a frame of a folded stack, where ';' separates frames.
std::string folded_text(std::string_view text);

// Appends terminal output as the content of a <pre>: its colours become spans, and all else stays
// text. No escape sequence may be cut off at its end.
void append_terminal_text_as_html(std::string& html, std::string_view text);

}  // namespace mixtrace::views
