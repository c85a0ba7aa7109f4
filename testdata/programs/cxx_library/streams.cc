// Streams and stream buffers, most of whose code is in the prebuilt C++ library.

#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>

#include "testdata/programs/cxx_library/conflict.h"

namespace {

// Over the caller's array.
struct ArrayBuffer : std::streambuf {
  ArrayBuffer(char* in, char* out) { setg(in, in, in + 16), setp(out, out + 16); }
};

// Any thread may write to it.
class LockedBuffer : public std::stringbuf {
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    const std::lock_guard<std::mutex> lock(mutex_);
    return std::stringbuf::xsputn(text, count);
  }

  std::mutex mutex_;
};

// It has no state.
struct Discard : std::streambuf {
  int overflow(int letter) override { return letter; }
};

}  // namespace

// NOLINTBEGIN(performance-avoid-endl)

SCENARIO(shared_output, "race") {
  std::ostringstream out;
  std::wostringstream wide;
  std::ofstream file("/dev/null");
  std::stringbuf buffer;
  std::ostream first(&buffer);
  std::ostream second(&buffer);
  CONFLICT(out << "text", out << "more");              // RACE
  CONFLICT(out << 1, out << 2.5);                      // RACE
  CONFLICT(out.put('a'), Use(out.str().size()));       // RACE
  CONFLICT(out << std::setprecision(3), out << 1.5);   // RACE
  CONFLICT(out.write("ab", 2), out.str(""));           // RACE
  CONFLICT(wide << L"text", wide << 1);                // RACE
  CONFLICT(file << 1, file << std::endl);              // RACE
  CONFLICT(first << 1, second << 2);                   // RACE
  CONFLICT(buffer.sputn("ab", 2), buffer.sputc('c'));  // RACE
  COMPATIBLE(file << 1, Use(file.is_open() && file.good()));
  CONFLICT(file.close(), Use(file.is_open()));  // RACE
}

SCENARIO(shared_input, "race") {
  std::istringstream in("1 2 three four\nfive\nsix");
  int numbers[2];
  std::string words[2];
  CONFLICT(in >> numbers[0], in >> numbers[1]);                      // RACE
  CONFLICT(in >> words[0], in >> words[1]);                          // RACE
  CONFLICT(std::getline(in, words[0]), std::getline(in, words[1]));  // RACE
  CONFLICT(in.seekg(1), Use(in.peek()));                             // RACE
  CONFLICT(in.ignore(100), Use(in.eof()));                           // RACE
}

SCENARIO(what_input_fills, "race") {
  char text[32] = {};
  int number = 0;
  double real = 0;
  std::string line;
  using In = std::istringstream;
  USES_UP_TO(text[9], std::ifstream("/dev/zero").read(text, 10));    // RACE
  USES_UP_TO(text[2], In("abc").read(text, 20));                     // RACE
  USES_UP_TO(text[2], In("ab\ncd").getline(text, 20));               // RACE
  USES_UP_TO(text[3], In("abcdef").get(text, 4));                    // RACE
  USES_UP_TO(text[4], In in("abcd e"); in >> text);                  // RACE
  USES_UP_TO(text[1], In("ab").rdbuf()->sgetn(text, 20));            // RACE
  CONFLICT(In("1") >> number, Use(number));                          // RACE
  CONFLICT(In("1") >> real, Use(real));                              // RACE
  CONFLICT(In in("a b"); std::getline(in, line), Use(line.size()));  // RACE
  CONFLICT(In in("a b"); in >> line, Use(*line.c_str()));            // RACE
}

SCENARIO(what_output_reads, "race") {
  char text[32] = "/dev/null";
  std::string line = "a line that does not fit in the object";
  char* const letters = &line[0];
  std::tm date{};
  using Out = std::ostringstream;
  USES_UP_TO(text[4], std::ofstream("/dev/null").write(text, 5));         // RACE
  USES_UP_TO(text[9], Out out; out << text);                              // RACE
  USES_UP_TO(text[9], std::ifstream file(text));                          // RACE
  USES_UP_TO(text[2], Out().rdbuf()->sputn(text, 3));                     // RACE
  CONFLICT(Out out; out << line, Rewrite(&letters[37]));                  // RACE
  CONFLICT(Use(std::istringstream(line).good()), Rewrite(&letters[37]));  // RACE
  CONFLICT(Out out; out << std::put_time(&date, "%Y"), ++date.tm_year);   // RACE
  COMPATIBLE(Out out; out << static_cast<const void*>(text), Rewrite(text));
}

SCENARIO(own_buffers, "race") {
  char in[16] = "123 456";
  char out[16] = {};
  ArrayBuffer buffer(in, out);
  std::iostream stream(&buffer);
  char letters[4];
  USES_UP_TO(in[2], stream.read(letters, 3));  // RACE
  USES_UP_TO(out[1], stream << 12);            // RACE
  CONFLICT(stream << 1, stream << 2);          // RACE
  COMPATIBLE(stream.read(letters, 1), stream.write("a", 1));
}

SCENARIO(buffers_that_threads_may_share, "none") {
  LockedBuffer locked;
  Discard discard;
  COMPATIBLE(std::ostream out(&locked); out << "text" << 1, std::ostream out(&locked); out << 2);
  const auto print = [&] {
    std::ostream out(&discard);
    out << 1 << std::endl;
  };
  COMPATIBLE(print(), print());
}

SCENARIO(stream_that_outlives_its_buffer, "none") {
  auto buffer = std::make_unique<std::stringbuf>();
  std::ostream out(buffer.get());
  buffer.reset();
  REQUIRE(out.good());
  out.setstate(std::ios::badbit);
  out << 1;
}

SCENARIO(standard_streams, "none") {
  const auto print = [] {
    std::cout << "text " << std::string("more ") << 1 << ' ' << 2.5 << std::endl;
    std::cerr << "error " << 1 << std::endl;
    std::clog.write("log\n", 4).put('\n').flush();
    std::wclog << L"wide " << 1 << std::flush;
    Use(std::cout.good());
  };
  COMPATIBLE(print(), print());
}

SCENARIO(redirected_standard_stream, "race") {
  std::stringbuf capture;
  std::streambuf* original = nullptr;
  CONFLICT(std::cout << 1, original = std::cout.rdbuf(&capture));  // RACE
  CONFLICT(std::cout << 1, std::cout << 2);                        // RACE
  std::cout.rdbuf(original);
}

// NOLINTEND(performance-avoid-endl)
