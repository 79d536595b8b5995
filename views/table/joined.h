// For tables that share some of their columns, and rows that share their cells.
#pragma once

#include <utility>
#include <vector>

namespace mixtrace::views {

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <typename Item>
std::vector<Item> operator+(std::vector<Item> first, const std::vector<Item>& second) {
  return joined(std::move(first), second);
}

}  // namespace mixtrace::views
