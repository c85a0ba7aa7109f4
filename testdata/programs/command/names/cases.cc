// The same tests for doctest and for Catch2.

#ifdef DOCTEST
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
#define TEST_CASE_METHOD TEST_CASE_FIXTURE
#elif __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

extern "C" int fill_halves(int overlap);

struct Racing {
  Racing() { fill_halves(1); }
};

TEST_CASE("even") { CHECK(fill_halves(0)); }
TEST_CASE("ragged, with [odd] \"marks\" and a \\") { CHECK(fill_halves(1)); }
TEST_CASE_METHOD(Racing, "a fixture") {}
TEST_CASE("last") { CHECK(fill_halves(0)); }
