// Runs seeded random fork-join programs, each as a test of its own and under several random
// schedules. For each it prints the verdict of a model that compares every pair of accesses.
//
// One thread runs at a time, and hands over through a mutex, so every race is hidden from this
// run's order.

#include <pthread.h>
#include <racegate/annotations.h>

#include <bitset>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/abi/abi.h"

// Between a call with 1 and one with 0, the thread is in no window.
extern "C" void __racegate_shared_work(uint32_t begins);

namespace {

constexpr int kMostSteps = 256;
constexpr int kLocks = 2;
constexpr int kBytes = 6;

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed * 0x9e3779b97f4a7c15 + 1) {}
  int Below(size_t limit) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<int>((state_ >> 33) % limit);
  }

 private:
  uint64_t state_;
};

enum class Hold : uint8_t { kNo, kShared, kExclusive };
enum class Kind : uint8_t { kRead, kWrite, kRelease, kAcquire, kLaunch };

struct Step;
using Body = std::vector<Step>;
struct Step {
  Kind kind = Kind::kLaunch;
  int id = 0;
  int begin = 0;  // Its bytes.
  int end = 0;
  Hold holds[kLocks] = {};
  int flag = 0;  // The id of a release.
  std::vector<Body> windows;
};

// Makes a program in an order in which it could run, and works out what precedes each step.
class Model {
 public:
  explicit Model(int seed) : random_(seed), sparseness_(2 + seed % 7) {
    Steps known;
    root_ = MakeLaunch(0, known);
  }

  const Step& root() const { return root_; }

  bool HasRace() const {
    for (const Step& later : accesses_) {
      for (const Step& earlier : accesses_) {
        if (earlier.id < later.id && !before_[later.id][earlier.id] && Clash(earlier, later)) {
          return true;
        }
      }
    }
    return false;
  }

 private:
  using Steps = std::bitset<kMostSteps>;

  static bool Clash(const Step& a, const Step& b) {
    for (int lock = 0; lock < kLocks; ++lock) {
      if (a.holds[lock] != Hold::kNo && b.holds[lock] != Hold::kNo &&
          (a.holds[lock] == Hold::kExclusive || b.holds[lock] == Hold::kExclusive)) {
        return false;
      }
    }
    return a.begin < b.end && b.begin < a.end && (a.kind == Kind::kWrite || b.kind == Kind::kWrite);
  }

  Step MakeLaunch(int depth, Steps& known) {
    Step launch;
    const Steps at_start = known;
    launch.windows.resize(1 + random_.Below(3) + (depth == 0 ? 1 : 0));
    for (Body& body : launch.windows) {
      Steps in_window = at_start;
      for (int left = 1 + random_.Below(5); left > 0 && before_.size() < kMostSteps; --left) {
        body.push_back(MakeStep(depth, in_window));
      }
      known |= in_window;
    }
    return launch;
  }

  Step MakeStep(int depth, Steps& known) {
    const int choice = random_.Below(10);
    if (choice == 0 && depth < 2) return MakeLaunch(depth + 1, known);
    Step step;
    step.id = static_cast<int>(before_.size());
    if (choice <= 2) {
      step.kind = Kind::kRelease;
      step.flag = releases_.emplace_back(step.id);
    } else if (choice <= 5 && !releases_.empty()) {
      step.kind = Kind::kAcquire;
      step.flag = releases_[random_.Below(releases_.size())];
      known |= before_[step.flag];
    } else {
      step.kind = random_.Below(sparseness_) == 0 ? Kind::kWrite : Kind::kRead;
      step.begin = random_.Below(kBytes - 1);
      step.end = step.begin + 1 + random_.Below(2);
      for (Hold& hold : step.holds) hold = static_cast<Hold>(random_.Below(5) % 3);
      accesses_.push_back(step);
    }
    before_.push_back(known.set(step.id));
    return step;
  }

  Random random_;
  int sparseness_;
  std::vector<Steps> before_;
  std::vector<int> releases_;
  std::vector<Step> accesses_;
  Step root_;
};

// Lets one thread go on at a time, chosen at random among those that can.
class Scheduler {
 public:
  using Condition = std::function<bool()>;

  void Seed(uint64_t seed) { random_ = Random(seed); }
  int Below(size_t limit) { return random_.Below(limit); }

  void Await(const Condition& condition) {
    // The scheduler's waits are none of the window's.
    __racegate_shared_work(1);
    pthread_mutex_lock(&mutex_);
    Worker& self = *running_;
    self.ready = &condition;
    std::vector<Worker*> ready;
    for (Worker& worker : workers_) {
      if (worker.ready != nullptr ? (*worker.ready)() : worker.job != nullptr) {
        ready.push_back(&worker);
      }
    }
    if (ready.empty()) abort();
    running_ = ready[random_.Below(ready.size())];
    pthread_cond_signal(&running_->wake);
    while (running_ != &self) pthread_cond_wait(&self.wake, &mutex_);
    self.ready = nullptr;
    pthread_mutex_unlock(&mutex_);
    __racegate_shared_work(0);
  }

  void Yield() {
    Await([] { return true; });
  }

  // Gives the job to an idle worker.
  void Start(std::function<void()> job) {
    for (Worker& worker : workers_) {
      if (&worker != &workers_.front() && worker.job == nullptr) {
        worker.job = std::move(job);
        return;
      }
    }
    pthread_mutex_lock(&mutex_);
    Worker& worker = workers_.emplace_back(this, std::move(job));
    pthread_mutex_unlock(&mutex_);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, Work, &worker) != 0) abort();
  }

 private:
  struct Worker {
    Scheduler* scheduler = nullptr;
    std::function<void()> job;
    const Condition* ready = nullptr;
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
  };

  static void* Work(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    Scheduler& scheduler = *self.scheduler;
    pthread_mutex_lock(&scheduler.mutex_);
    while (scheduler.running_ != &self) pthread_cond_wait(&self.wake, &scheduler.mutex_);
    pthread_mutex_unlock(&scheduler.mutex_);
    for (;;) {
      self.job();
      self.job = nullptr;
      scheduler.Await([&] { return self.job != nullptr; });
    }
  }

  Random random_{0};
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  std::deque<Worker> workers_{1};
  Worker* running_ = &workers_.front();
};

Scheduler& scheduler = *new Scheduler;
pthread_rwlock_t locks[kLocks] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
int flags[kMostSteps];
volatile char bytes[kBytes];

void Access(const Step& step) {
  for (int lock = 0; lock < kLocks; ++lock) {
    if (step.holds[lock] == Hold::kShared) pthread_rwlock_rdlock(&locks[lock]);
    if (step.holds[lock] == Hold::kExclusive) pthread_rwlock_wrlock(&locks[lock]);
  }
  for (int i = step.begin; i < step.end; ++i) {
    if (step.kind == Kind::kWrite) bytes[i] = 1;
    if (step.kind == Kind::kRead) static_cast<void>(+bytes[i]);
  }
  for (int lock = 0; lock < kLocks; ++lock) {
    if (step.holds[lock] != Hold::kNo) pthread_rwlock_unlock(&locks[lock]);
  }
}

void RunLaunch(const Step& step);

void RunWindow(const racegate::Launch& launch, size_t index, const Body& body) {
  const racegate::Window window(launch, index);
  for (const Step& step : body) {
    scheduler.Await([&] {
      return step.kind != Kind::kAcquire || __atomic_load_n(&flags[step.flag], __ATOMIC_RELAXED);
    });
    if (step.kind == Kind::kLaunch) {
      RunLaunch(step);
    } else if (step.kind == Kind::kRelease) {
      __atomic_store_n(&flags[step.flag], 1, __ATOMIC_RELEASE);
    } else if (step.kind == Kind::kAcquire) {
      if (__atomic_load_n(&flags[step.flag], __ATOMIC_ACQUIRE) == 0) abort();
    } else {
      Access(step);
    }
  }
}

// A window waits only for those before it, so the launcher may run any of them itself.
void RunLaunch(const Step& step) {
  const racegate::Launch launch("random");
  __racegate_shared_work(1);
  const size_t count = step.windows.size();
  size_t finished = 0;
  for (size_t index = 0; index < count; ++index) {
    const auto run = [&, index] {
      RunWindow(launch, index, step.windows[index]);
      ++finished;
    };
    if (scheduler.Below(3) == 0) {
      run();
    } else {
      scheduler.Start(run);
    }
    scheduler.Yield();
  }
  scheduler.Await([&] { return finished == count; });
  __racegate_shared_work(0);
}

}  // namespace

// Usage: model PROGRAMS SCHEDULES
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int schedules = std::stoi(argv[2]);
  for (int seed = 0; seed < std::stoi(argv[1]); ++seed) {
    const Model model(seed);
    for (int schedule = 0; schedule < schedules; ++schedule) {
      const std::string name = std::to_string(seed) + "_" + std::to_string(schedule);
      __racegate_test("Model", name.c_str());
      for (int& flag : flags) flag = 0;
      scheduler.Seed(seed * schedules + schedule);
      RunLaunch(model.root());
      __racegate_test(nullptr, nullptr);
      std::printf("%s Model.%s\n", model.HasRace() ? "racy" : "clean", name.c_str());
    }
  }
}
