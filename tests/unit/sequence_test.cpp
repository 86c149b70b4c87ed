#include "plan/sequence.h"

#include <gtest/gtest.h>

namespace glassdnn {
namespace {

constexpr int64_t kBytes = 4 * kWorkspaceAlignment;

// Step 1 turns a source into two results, which step 2 reads.
size_t room_for_two_results(bool keeps_source, int64_t result_bytes = kBytes) {
  Sequence sequence;
  const Binding source = sequence.temporary(kBytes), first = sequence.temporary(result_bytes),
                second = sequence.temporary(result_bytes);
  sequence.add({source});
  sequence.add({source, first, second});
  sequence.allow_in_place(1, first, source);
  sequence.allow_in_place(1, second, source);
  sequence.add({first, second, keeps_source ? source : Binding()});
  sequence.lay_out();
  EXPECT_NE(sequence.bindings(2)[0].offset, sequence.bindings(2)[1].offset);
  return sequence.temporary_bytes();
}

TEST(Sequence, OneResultTakesTheRoomOfASourceThatEnds) {
  EXPECT_EQ(room_for_two_results(false), 2 * kBytes);
}

TEST(Sequence, ASourceKeepsItsRoomIfItIsReadLaterOrIsTooSmall) {
  EXPECT_EQ(room_for_two_results(true), 3 * kBytes);
  EXPECT_EQ(room_for_two_results(false, 2 * kBytes), 5 * kBytes);
}

TEST(Sequence, AChainOfStepsWorksInOneRoom) {
  Sequence sequence;
  Binding last = sequence.temporary(kBytes);
  sequence.add({last});
  for (size_t step = 1; step < 4; ++step) {
    const Binding source = std::exchange(last, sequence.temporary(kBytes));
    sequence.add({source, last});
    sequence.allow_in_place(step, last, source);
  }
  sequence.add({last});
  sequence.lay_out();
  EXPECT_EQ(sequence.temporary_bytes(), kBytes);
}

}  // namespace
}  // namespace glassdnn
