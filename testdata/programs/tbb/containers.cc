// oneTBB's concurrent containers, and its flow graph.

#include <oneapi/tbb/concurrent_hash_map.h>
#include <oneapi/tbb/concurrent_map.h>
#include <oneapi/tbb/concurrent_priority_queue.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/concurrent_unordered_map.h>
#include <oneapi/tbb/concurrent_vector.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>

#include <functional>

#include "testdata/programs/tbb/arena.h"

namespace {

namespace flow = tbb::flow;
constexpr int kCount = 400;

// One instance of parallel_for for all, to compile quickly.
void ForEachIndex(const std::function<void(int)>& body) { tbb::parallel_for(0, kCount, body); }

TBB_SCENARIO(vector, "race") {
  tbb::concurrent_vector<int> numbers(1);
  int& first = numbers[0];
  Meeting meeting;
  ForEachIndex([&](int i) {
    const auto added = i % 2 == 0 ? numbers.push_back(i) : numbers.grow_by(3, i);
    int& own = *added;
    ++(meeting.Errs() ? first : own);  // RACE
  });
  REQUIRE(numbers.size() == 2 * kCount + 1);
}

TBB_SCENARIO(hash_map, "race") {
  using Map = tbb::concurrent_hash_map<int, int>;
  Map map;
  map.insert({-1, 0});
  Meeting meeting;
  ForEachIndex([&](int i) {
    {
      Map::const_accessor reader;
      map.find(reader, -1);
      if (meeting.Errs()) ++const_cast<int&>(reader->second);  // RACE
    }
    Map::accessor writer;
    map.insert(writer, i % 150);
    ++writer->second;
    writer.release();
    if (i % 7 == 0) map.erase(i % 150);
  });
  REQUIRE(map.size() > 1);
}

template <typename Map>
void InsertAndFind() {
  Map map;
  Meeting meeting;
  ForEachIndex([&](int i) {
    int& value = map.emplace(i / 2, i).first->second;
    const auto other = map.find(i / 3);
    if (other != map.end()) Use(other->second);
    Use(value);
    int& common = map.emplace(-1, 0).first->second;
    if (meeting.Errs()) ++common;  // RACE: unordered_map, ordered_map
  });
  REQUIRE(map.size() == kCount / 2 + 1);
}

TBB_SCENARIO(unordered_map, "race") { InsertAndFind<tbb::concurrent_unordered_map<int, int>>(); }
TBB_SCENARIO(ordered_map, "race") { InsertAndFind<tbb::concurrent_map<int, int>>(); }

// The racy twin fills in its last item after it has pushed it.
template <typename Queue>
void HandOver(Queue& queue) {
  int items[kCount] = {};
  RunThreads(
      [&] {
        for (int& item : items) {
          item = 1;
          queue.push(&item);
        }
        if (racy) items[kCount - 1] = 2;  // RACE: queue, bounded_queue
      },
      [&] {
        for (int popped = 0; popped < kCount; ++popped) {
          int* item;
          if constexpr (requires { queue.pop(item); }) {
            queue.pop(item);
          } else {
            while (!queue.try_pop(item)) usleep(50);
          }
          Use(*item);  // RACE: queue, bounded_queue
        }
      });
}

SCENARIO(queue, "race") {
  tbb::concurrent_queue<int*> queue;
  HandOver(queue);
}

SCENARIO(bounded_queue, "race") {
  tbb::concurrent_bounded_queue<int*> queue;
  queue.set_capacity(3);
  HandOver(queue);
}

// One thread may carry out another's operations, so the queue orders more than it has to.
TBB_SCENARIO(priority_queue_of_items, "race") {
  tbb::concurrent_priority_queue<int*> queue;
  int items[kCount] = {};
  Meeting meeting;
  ForEachIndex([&](int i) {
    items[i] = 1;
    queue.push(&items[i]);
    int* item = nullptr;
    REQUIRE(queue.try_pop(item));
    ++*(meeting.Errs() ? &items[0] : item);  // RACE
  });
  REQUIRE(queue.empty());
}

TBB_SCENARIO(graph_concurrency, "race") {
  int items[kCount];
  int sum = 0;
  Meeting meeting;
  flow::graph graph;
  flow::function_node<int*, int*> twice(graph, flow::unlimited, [&](int* item) {
    *item *= 2;
    if (meeting.Errs()) ++sum;  // RACE
    return item;
  });
  flow::function_node<int*, int*> add(
      graph, flow::serial,
      [&](int* item) {
        sum += *item;
        return item;
      },
      flow::node_priority_t{1});
  make_edge(twice, add);
  for (int& item : items) twice.try_put(&(item = 1));
  graph.wait_for_all();
  REQUIRE(racy || sum == 2 * kCount);
}

TBB_SCENARIO(graph_missing_edge, "race") {
  using Node = flow::continue_node<flow::continue_msg>;
  int left = 0;
  int right = 0;
  int sum = 0;
  Meeting meeting;
  flow::graph graph;
  Turn turn;
  Node start(graph, [&](auto) { left = right = 1; });
  Node first(graph, [&](auto) {
    meeting.Join();
    ++left;
  });
  Node second(graph, [&](auto) {
    meeting.Join();
    ++right;  // RACE
    turn.Await(racy ? 1 : 0);
  });
  Node last(graph, [&](auto) {
    sum = left + right;  // RACE
    turn.Pass();
  });
  make_edge(start, first);
  make_edge(start, second);
  make_edge(first, last);
  if (!racy) make_edge(second, last);
  start.try_put({});
  graph.wait_for_all();
  REQUIRE(racy || sum == 4);
}

TBB_SCENARIO(graph_waits_for_another_of_its_context, "race") {
  int value = 0;
  Turn turn;
  tbb::task_group_context context;
  flow::graph graph(context);
  flow::graph other(context);
  flow::continue_node<flow::continue_msg> node(graph, [&](auto) {
    value = 1;  // RACE
    turn.Pass();
  });
  node.try_put({});
  turn.Await(1);
  (racy ? other : graph).wait_for_all();
  Use(value);  // RACE
  graph.wait_for_all();
}

TBB_SCENARIO(graph_with_buffers, "race") {
  int items[kCount] = {};
  int next = 0;
  int sum = 0;
  Meeting meeting;
  flow::graph graph;
  flow::input_node<int*> input(graph, [&](tbb::flow_control& control) -> int* {
    if (next < kCount) return &(items[next++] = 1);
    control.stop();
    return nullptr;
  });
  flow::limiter_node<int*> limiter(graph, 6);
  flow::function_node<int*, int*> work(graph, flow::unlimited, [&](int* item) {
    ++*(meeting.Errs() ? &sum : item);  // RACE
    return item;
  });
  flow::sequencer_node<int*> in_order(graph, [&](int* item) { return item - items; });
  flow::function_node<int*> add(graph, flow::serial, [&](int* item) { sum += *item; });
  make_edge(input, limiter);
  make_edge(limiter, work);
  make_edge(work, in_order);
  make_edge(in_order, add);
  make_edge(add, limiter.decrementer());
  input.activate();
  graph.wait_for_all();
  REQUIRE(racy || sum == 2 * kCount);
}

TBB_SCENARIO(graph_waits_for_a_thread, "race") {
  int value = 0;
  Turn turn;
  flow::graph graph;
  graph.reserve_wait();
  RunThreads(
      [&] {
        if (racy) graph.release_wait();
        value = 1;  // RACE
        turn.Pass();
        if (!racy) graph.release_wait();
      },
      [&] {
        turn.Await(1);
        graph.wait_for_all();
        Use(value);  // RACE
      });
}

}  // namespace
