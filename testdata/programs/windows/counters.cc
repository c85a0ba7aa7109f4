// Atomic updates that only count, which order no windows, and those that hand data over.

#include <atomic>

#include "testdata/programs/windows/workers.h"

namespace {

constexpr int kWindows = 4;
constexpr int kRows = 3;

char cells[kWindows * kRows + 1];
char turns[2 * kWindows];
std::atomic<int> count;
int limit = kWindows;

// In the racy twin, a window's last row spills into the next one's first.
OUT_OF_LINE void WriteRow(int row) {
  for (int i = 0; i <= (racy && row % kRows == kRows - 1); ++i) Opaque(cells)[row + i] = 1;
}

OUT_OF_LINE void WriteCell(int index) { Opaque(cells)[index] = 1; }

OUT_OF_LINE void ReadCells() {
  for (int i = 0; i < kWindows; ++i) Use(Opaque(cells)[i]);
}

// Each window calls `count_row` after each of its rows.
template <typename CountRow>
void RunRows(const CountRow& count_row) {
  RunWindows(kWindows, [&](int index) {
    count_row();
    for (int row = 0; row < kRows; ++row) {
      WriteRow(index * kRows + row);
      count_row();
    }
  });
}

// The window for which `is_last` holds reads what all have written, in the racy twin too late.
template <typename IsLast>
void RunToLast(const IsLast& is_last) {
  RunWindows(kWindows, [&](int index) {
    if (!racy) WriteCell(index);
    const bool last = is_last();
    if (racy) WriteCell(index);
    if (last) ReadCells();
  });
}

OUT_OF_LINE int CountElsewhere() { return ++count; }

OUT_OF_LINE bool IsLimit(int value) { return value == limit; }

OUT_OF_LINE bool IsLastTurn(const char* turn) { return turn == turns + kWindows - 1; }

// RACY-REPORT: WriteRow
SCENARIO(progress_count, "race") {
  RunRows([] { count++; });
}

// RACY-REPORT: WriteRow
SCENARIO(count_up_and_down, "race") {
  RunRows([] {
    count += 2;
    count.fetch_sub(2, std::memory_order_acq_rel);
  });
}

// RACY-REPORT: WriteRow
SCENARIO(count_that_is_watched_for_its_end, "race") {
  limit = kWindows * (kRows + 1);
  RunRows([] {
    if (++count == limit) ReadCells();
  });
}

// RACY-REPORT: WriteCell
SCENARIO(tickets_until_none_is_left, "race") {
  limit = kWindows * kRows;
  static int taken[kWindows];
  RunWindows(kWindows, [](int index) {
    // Each window stops after its share, so that all have work.
    for (int row; (row = count.fetch_add(1)) < limit;) {
      WriteCell(row == 0 ? racy * kRows : row);
      if (++taken[index] == limit / kWindows) break;
    }
  });
}

SCENARIO(ticket_as_an_index, "race") {
  RunWindows(kWindows, [](int) {
    for (int row = 0; row < kRows; ++row) {
      char* cell = Opaque(cells) + count++;
      cell[0] = 1;                        // RACE
      if (racy && row == 1) cell[2] = 1;  // RACE
    }
  });
}

SCENARIO(ticket_for_a_chunk, "race") {
  RunWindows(kWindows, [](int) {
    char* const all = Opaque(cells);
    for (int part = 0; part < 2; ++part) {
      const long first = count.fetch_add(1);
      long cell = first;
      do {
        static_cast<volatile char*>(all)[cell] = 1;  // RACE
      } while (++cell < first + (racy && part == 0 ? 3 : 1));
    }
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_up, "race") {
  RunToLast([] { return count.fetch_add(1) >= limit - 1; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_down, "race") {
  count = kWindows;
  RunToLast([] { return --count == 0; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_negative_step, "race") {
  static int step = -3;
  count = 3 * kWindows;
  RunToLast([] { return (count += *Opaque(&step)) <= 0; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_remainder, "race") {
  RunToLast([] { return ++count % limit == 0; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_returned_count, "race") {
  RunToLast([] { return CountElsewhere() == limit; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_passed_count, "race") {
  RunToLast([] {
    const int value = ++count;
    REQUIRE(value <= limit);
    return IsLimit(value);
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_load, "race") {
  RunToLast([] { return ++count, count == limit; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_bits, "race") {
  static std::atomic<int> next;
  RunToLast([] {
    const int bit = 1 << next.fetch_add(1, std::memory_order_relaxed);
    return (count.fetch_or(bit) | bit) == (1 << kWindows) - 1;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_packed_total, "race") {
  count = kWindows << 16;
  RunToLast([] {
    const int word = ++count;
    return (word & 0xffff) == word >> 16;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_crossing_a_multiple, "race") {
  RunToLast([] {
    const int before = count.fetch_add(16);
    return before / 64 != (before + 16) / 64;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_loop_over_multiples, "race") {
  RunToLast([] {
    const int before = count.fetch_add(16);
    bool crossed = false;
    for (int i = before / 64; i < (before + 16) / 64; ++i) *Opaque(&crossed) = true;
    return crossed;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_range, "race") {
  RunToLast([] {
    const int turn = count++;
    return turn >= kWindows - 1 && turn < 2 * kWindows;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_pointer, "race") {
  RunToLast([] {
    char* turn = Opaque(turns) + count++;
    *turn = 1;
    return turn == turns + kWindows - 1;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_passed_pointer, "race") {
  RunToLast([] { return IsLastTurn(Opaque(turns) + count++); });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_table, "race") {
  turns[kWindows - 1] = 1;
  RunToLast([] { return Opaque(turns)[count++] != 0; });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_a_passed_index, "race") {
  RunToLast([] {
    const int turn = ++count;
    Opaque(turns)[turn] = 1;
    return IsLimit(turn);
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_the_remainder_of_a_checked_index, "race") {
  RunToLast([] {
    const int turn = ++count;
    REQUIRE(turn < 2 * kWindows);
    Opaque(turns)[turn] = 1;
    return turn % limit == 0;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_by_the_remainder_of_a_bounded_index, "race") {
  RunToLast([] {
    const int turn = ++count;
    if (turn < 2 * kWindows) Opaque(turns)[turn] = 1;
    return turn % limit == 0;
  });
}

// RACY-REPORT: ReadCells
SCENARIO(last_one_of_a_batch_in_a_loop, "race") {
  RunWindows(kWindows, [](int index) {
    for (int left = *Opaque(&limit) / kWindows; left > 0; --left) {
      if (!racy) WriteCell(index);
      const int done = ++count;
      if (racy) WriteCell(index);
      if (done % limit == 0) ReadCells();
      if (done >= 100 * limit) break;
    }
  });
}

// RACY-REPORT: WriteCell
SCENARIO(second_child_climbs_a_tree, "race") {
  static std::atomic<int> visits[kWindows];
  RunWindows(kWindows, [](int index) {
    int node = *Opaque(&limit) + index;
    WriteCell(node);
    for (node /= 2; node > 0; node /= 2) {
      const int earlier = visits[node]++;
      REQUIRE(earlier < 2);
      if (earlier == 0) break;
      WriteCell(2 * node), WriteCell(2 * node + 1), WriteCell(racy ? 0 : node);
    }
    if (racy) WriteCell(0);
  });
}

// RACY-REPORT: ReadCells
SCENARIO(second_of_a_pair_by_its_index, "race") {
  RunWindows(2, [](int index) {
    if (!racy) WriteCell(index);
    const int turn = count++;
    if (turn < limit) Opaque(turns)[turn] = 1;
    if (racy) WriteCell(index);
    if (turn > 0) ReadCells();
  });
}

// RACY-REPORT: ReadCells
SCENARIO(second_of_a_pair, "race") {
  RunWindows(2, [](int index) {
    if (!racy) WriteCell(index);
    if (count++ != 0) return ReadCells();
    if (racy) WriteCell(index);
  });
}

// RACY-REPORT: ReadCells
SCENARIO(counter_as_a_semaphore, "race") {
  RunWindows(2, [](int index) {
    if (index == 1) return count.fetch_sub(1) > 0 ? ReadCells() : abort();
    if (!racy) WriteCell(0);
    count += 5;
    if (racy) WriteCell(0);
  });
}

// RACY-REPORT: WriteCell
SCENARIO(counter_as_a_lock, "race") {
  RunWindows(kWindows, [](int) {
    while (count++ > 0) --count;
    if (!racy) WriteCell(0);
    --count;
    if (racy) WriteCell(0);
  });
}

// RACY-REPORT: WriteCell
SCENARIO(ticket_lock, "race") {
  static std::atomic<int> serving;
  RunWindows(kWindows, [](int) {
    for (const int ticket = count++; serving != ticket;) sched_yield();
    if (!racy) WriteCell(0);
    ++serving;
    if (racy) WriteCell(0);
  });
}

// RACY-REPORT: ReadCells
SCENARIO(update_as_the_fence_of_a_relaxed_load, "race") {
  RunWindows(2, [](int index) {
    if (index == 0) return WriteCell(0), void(++count);
    REQUIRE(count.load(std::memory_order_relaxed) == 1);
    if (!racy) --count;
    ReadCells();
  });
}

}  // namespace
