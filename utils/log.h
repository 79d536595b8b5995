// Messages for the user. They go to standard error, or to --logfile, and never to standard
// output. Each is one write, and control characters in it are escaped.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mixtrace::log {

void set_verbosity(int level);
int verbosity();

// Appends all later messages to this file. Throws Error.
void redirect(const std::string& path);

// Between these two, messages for standard error wait, as a pager would paint over them.
void hold();
void release();

// Returns the messages of `work` instead of writing them.
std::string collect(const std::function<void()>& work);

void note(std::string_view text);   // "mixtrace: ..."
void warn(std::string_view text);   // "WARN: ..."
void error(std::string_view text);  // "mixtrace: ERROR: ...", on standard error too.
void debug(std::string_view text);  // Only under -v.
void plain(std::string_view text);  // No prefix.

}  // namespace mixtrace::log
