#include "probes/io/io_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <system_error>

#include "probes/io/function_names.h"

namespace mixtrace::analysis {
namespace {

using protocol::IoApi;
using protocol::IoFunction;

// ".." stays, since what comes before it may be a symbolic link.
std::string tidy_path(std::string_view path) {
  if (!path.starts_with('/')) return std::string(path);
  std::string tidy;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    if (!part.empty() && part != ".") (tidy += '/') += part;
    path.remove_prefix(std::min(path.size(), part.size() + 1));
  }
  return tidy.empty() ? "/" : tidy;
}

}  // namespace

bool is_understood(const protocol::IoKey& key) {
  const auto is_call_or_none = [](IoFunction each) { return each.number == 0 || each.exists(); };
  return key.function.exists() && key.direction <= protocol::IoDirection::kMap &&
         key.size_class < protocol::kIoSizeClasses &&
         std::all_of(std::begin(key.within), std::end(key.within), is_call_or_none);
}

// The parts of a joined name have lower ids than it has, so they are ready.
IoNames::IoNames(const trace::TrackedProcess& process) {
  names_.reserve(process.texts.size());
  names_.emplace_back();
  for (std::size_t id = 1; id < process.texts.size(); id++) {
    const std::string& text = process.texts[id];
    protocol::IoJoinedName joined;
    if (text.size() != sizeof joined || text[0] != 0) {
      names_.push_back(tidy_path(text));
      continue;
    }
    std::memcpy(static_cast<void*>(&joined), text.data(), sizeof joined);
    std::string name = of(joined.parent);
    if (joined.joint == protocol::IoJoint::kAttribute) {
      (name += '@') += process.text(protocol::TextId{joined.rest});
    } else {
      name = tidy_path((name += '/') += of(joined.rest));
    }
    name.resize(std::min<std::size_t>(name.size(), protocol::kLongestText));
    names_.push_back(std::move(name));
  }
}

const std::string& IoNames::of(protocol::IoName name) const {
  if (name == protocol::kIoOtherNames) return kOtherIoNames;
  return names_[name < names_.size() ? name : 0];
}

std::string IoNames::function(const protocol::IoKey& key) const {
  const std::string name = trace::io_function_name(key.function);
  return key.function.spec().api == IoApi::kVol ? of(key.connector) + ':' + name : name;
}

std::vector<std::string> IoNames::stack(const protocol::IoKey& key) const {
  std::vector<std::string> calls;
  for (const IoFunction outer : key.within) {
    if (outer.number == 0) continue;
    const std::string name = trace::io_function_name(outer);
    calls.push_back(outer.spec().api == IoApi::kVol ? of(key.connector) + ':' + name : name);
  }
  calls.push_back(function(key));
  return calls;
}

std::string IoNames::error(const protocol::IoKey& key) const {
  if (key.has_failed == 0) return {};
  if (key.function.spec().api < IoApi::kStdio) {
    return key.error != 0 ? of(key.error) : "no reason given";
  }
  const auto number = static_cast<int>(key.error);
  std::string symbol = fmt::format("errno {}", number);
#if __GLIBC_PREREQ(2, 32)
  if (const char* name = ::strerrorname_np(number)) symbol = name;
#endif
  return fmt::format("{} ({})", std::generic_category().message(number), symbol);
}

}  // namespace mixtrace::analysis
