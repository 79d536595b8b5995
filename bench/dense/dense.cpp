// Call-dense, branchy C++: JSON round trips, sorting and tree inserts. The worst case for a tracer.
// Build: g++ -O0|-O2 dense.cpp (needs nlohmann-json3-dev). Usage: dense [ROUNDS]
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

std::size_t json_round_trip() {
  nlohmann::json document;
  for (int i = 0; i < 2000; i++)
    document["k" + std::to_string(i)] = {{"a", i}, {"b", {1.5, 2.5, i}}, {"c", "text"}};
  return nlohmann::json::parse(document.dump()).size();
}

std::size_t sort_and_count(unsigned seed) {
  std::vector<int> values(20000);
  for (int& value : values) value = static_cast<int>(seed = seed * 1664525 + 1013904223);
  std::sort(values.begin(), values.end());
  std::map<int, int> counts;
  for (std::size_t i = 0; i < 5000; i++) counts[values[i * 7 % values.size()]]++;
  return counts.size();
}

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 10;
  std::size_t total = 0;
  for (int round = 0; round < rounds; round++)
    total += json_round_trip() + sort_and_count(static_cast<unsigned>(round));
  std::cout << total << '\n';
}
