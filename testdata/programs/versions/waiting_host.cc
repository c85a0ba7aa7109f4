// Not instrumented. Its worker is already waiting inside Abseil when it loads a checked plug-in.

#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string_view>
#include <thread>

namespace {

absl::Mutex mutex;
void (*job)() = nullptr;
std::atomic<bool> has_looked = false;

bool HasJob() {
  has_looked = true;
  return job != nullptr;
}

}  // namespace

int main(int, char** argv) {
  const bool racy = std::string_view(argv[1]) == "racy";
  std::thread worker([] {
    mutex.LockWhen(absl::Condition(+[](void*) { return HasJob(); }, nullptr));
    mutex.Unlock();
    job();
  });
  while (!has_looked) usleep(1000);
  auto* touch = reinterpret_cast<void (*)()>(dlsym(dlopen(argv[2], RTLD_NOW), "Touch"));
  if (!racy) touch();
  {
    const absl::MutexLock hold(&mutex);
    job = touch;
  }
  if (racy) touch();
  worker.join();
}
