// Defines a function with the types of one that is declared, so that only names need be given.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_SIGNATURE_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_SIGNATURE_H_

#include <sys/socket.h>

#include <cstddef>
#include <tuple>

// libc declares these only under _FORTIFY_SOURCE. Each is both intercepted and wrapped.
extern "C" {
ssize_t __read_chk(int file, void* data, size_t size, size_t room);
ssize_t __recv_chk(int file, void* data, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int file, void* data, size_t size, size_t room, int flags, sockaddr* from,
                       socklen_t* from_size);
}

#define RACEGATE_RESULT(function) Signature<decltype(function)>::Result
// `names` has up to seven, in parentheses.
#define RACEGATE_PARAMETERS(function, names) \
  RACEGATE_EXPAND(RACEGATE_PARAMETERS_0, function, RACEGATE_UNPACK names)

#define RACEGATE_UNPACK(...) __VA_ARGS__
#define RACEGATE_EXPAND(macro, function, ...) __VA_OPT__(macro(function, __VA_ARGS__))
#define RACEGATE_PARAMETERS_0(f, p, ...) \
  Parameter<decltype(f), 0> p __VA_OPT__(, RACEGATE_PARAMETERS_1(f, __VA_ARGS__))
#define RACEGATE_PARAMETERS_1(f, p, ...) \
  Parameter<decltype(f), 1> p __VA_OPT__(, RACEGATE_PARAMETERS_2(f, __VA_ARGS__))
#define RACEGATE_PARAMETERS_2(f, p, ...) \
  Parameter<decltype(f), 2> p __VA_OPT__(, RACEGATE_PARAMETERS_3(f, __VA_ARGS__))
#define RACEGATE_PARAMETERS_3(f, p, ...) \
  Parameter<decltype(f), 3> p __VA_OPT__(, RACEGATE_PARAMETERS_4(f, __VA_ARGS__))
#define RACEGATE_PARAMETERS_4(f, p, ...) \
  Parameter<decltype(f), 4> p __VA_OPT__(, RACEGATE_PARAMETERS_5(f, __VA_ARGS__))
#define RACEGATE_PARAMETERS_5(f, p, ...) \
  Parameter<decltype(f), 5> p __VA_OPT__(, Parameter<decltype(f), 6> __VA_ARGS__)

namespace racegate::runtime {

template <typename Function>
struct Signature;
template <typename Returned, typename... Taken, bool kNoexcept>
struct Signature<Returned(Taken...) noexcept(kNoexcept)> {
  using Result = Returned;
  using Parameters = std::tuple<Taken...>;
  using Fortified = Returned(Taken..., size_t);
};
template <typename Function, size_t kIndex>
using Parameter = std::tuple_element_t<kIndex, typename Signature<Function>::Parameters>;

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_SIGNATURE_H_
