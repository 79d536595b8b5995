#include "trace/native/payload_changes.h"

#include <gtest/gtest.h>

#include <random>

#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/text_fields.h"
#include "trace/values.h"

namespace mixtrace::trace::native {
namespace {

std::string there_and_back(std::string_view column) {
  std::string changes, restored;
  return std::string(from_payload_changes(to_payload_changes(column, changes), restored));
}

TEST(PayloadChanges, RestoreAnyColumnEvenIfItIsCut) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): the same in each run.
  FieldWriter column;
  for (int count = 0; count < 5000; count++) {
    std::string payload(random() % 30, '\0');
    for (char& byte : payload) byte = static_cast<char>(random() % 2 * 255);
    column(random() % 300, payload);
  }
  for (std::size_t cut = 0; cut < 40; cut++) {
    const std::string_view bytes = column.bytes().substr(0, column.bytes().size() - cut);
    EXPECT_EQ(there_and_back(bytes), bytes);
  }
}

TEST(PayloadChanges, MakeCountersVanish) {
  FieldWriter column;
  for (std::uint64_t number = 0; number < 10000; number++) {
    for (const std::uint8_t slot : {1, 0}) {
      const std::uint64_t value = 0x7f0000000000 + number * (24 + slot);
      std::string payload;
      append_value(payload, {ValueFormat::kHex, slot, bytes_of(value)});
      column(0, payload);
    }
  }
  std::string changes, body;
  append_column(body, ColumnTag::kPayloadChanges, to_payload_changes(column.bytes(), changes),
                Packing::kQuick);
  EXPECT_LT(body.size(), 1000U);
}

}  // namespace
}  // namespace mixtrace::trace::native
