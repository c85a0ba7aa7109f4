// Runs small programs of atomic operations, each many times, and appends their outcomes to a file.
//
//   litmus PROGRAMS OUTCOMES ROUNDS
//
// PROGRAMS has one on each line: threads apart by "|", and for each operation a letter, a variable,
// a value and a memory order. An outcome is the program's index, each thread's loaded values, and
// each variable's last.

#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Operation {
  char letter;  // R loads, W stores, U exchanges, and F is a fence.
  int variable;
  int value;
  int order;
};
using Program = std::vector<std::vector<Operation>>;
using Variables = std::array<std::atomic<int>, 2>;

Program Parse(const std::string& line) {
  Program program(1);
  std::istringstream words(line);
  for (Operation next{}; words >> next.letter;) {
    if (next.letter == '|') {
      program.emplace_back();
    } else if (words >> next.variable >> next.value >> next.order) {
      program.back().push_back(next);
    }
  }
  return program;
}

void RunThread(const std::vector<Operation>& operations, Variables& variables, std::string& read) {
  for (const auto [letter, index, value, number] : operations) {
    const auto order = static_cast<std::memory_order>(number);
    if (letter == 'R') read += " " + std::to_string(variables[index].load(order));
    if (letter == 'U') read += " " + std::to_string(variables[index].exchange(value, order));
    if (letter == 'W') variables[index].store(value, order);
    if (letter == 'F') std::atomic_thread_fence(order);
  }
}

std::string RunOnce(const Program& program) {
  const auto variables = std::make_unique<Variables>();
  std::vector<std::string> read(program.size());
  std::vector<std::thread> threads;
  threads.reserve(program.size());
  for (size_t i = 0; i < program.size(); ++i)
    threads.emplace_back([&, i] { RunThread(program[i], *variables, read[i]); });
  for (std::thread& thread : threads) thread.join();
  std::string outcome;
  for (const std::string& values : read) outcome += values;
  for (const std::atomic<int>& variable : *variables) outcome += " " + std::to_string(variable);
  return outcome;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::ifstream programs(argv[1]);
  const int rounds = std::stoi(argv[3]);
  std::set<std::string> outcomes;
  int index = 0;
  for (std::string line; std::getline(programs, line); ++index) {
    const Program program = Parse(line);
    for (int i = 0; i < rounds; ++i) outcomes.insert(std::to_string(index) + RunOnce(program));
  }
  std::string text;
  for (const std::string& outcome : outcomes) text += outcome + "\n";
  std::ofstream(argv[2], std::ios::app) << text;
}
