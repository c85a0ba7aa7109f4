// Clang moves a relaxed atomic<float> through a floating-point register, as it does a plain float.

#include <atomic>
#include <string_view>
#include <thread>

std::atomic<float> progress;
volatile float plain;
volatile float seen;

int main(int argc, char** argv) {
  const bool racy = std::string_view(argv[1]) == "racy";
  const auto value = static_cast<float>(argc);
  std::thread writer([=] {
    progress.store(value * value, std::memory_order_relaxed);
    if (racy) plain = value;
  });
  seen = progress.load(std::memory_order_relaxed) * value + plain;
  writer.join();
}
