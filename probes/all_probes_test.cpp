#include "probes/all_probes.h"

#include <gtest/gtest.h>

#include <set>

namespace mixtrace::probes {
namespace {

// Each probe chooses these in its own folder, where it cannot see the others'.
TEST(Probes, NoTwoShareATrackANameOrAKey) {
  std::set<protocol::Track> tracks;
  std::set<std::string_view> track_names, topic_names;
  std::set<char> keys;
  for (const Probe& probe : all_probes()) {
    EXPECT_EQ(probe.plan.track.has_value(), !probe.track_names.empty());
    EXPECT_TRUE(!probe.plan.track || tracks.insert(*probe.plan.track).second);
    for (const std::string_view name : probe.track_names)
      EXPECT_TRUE(track_names.insert(name).second) << name;
    for (const views::Topic* topic : probe.topics) {
      EXPECT_TRUE(topic_names.insert(topic->name).second) << topic->name;
      EXPECT_TRUE(topic->key == 0 || keys.insert(topic->key).second) << topic->name;
    }
  }
  EXPECT_FALSE(tracks.empty());
}

}  // namespace
}  // namespace mixtrace::probes
