// Code that spends its time in calls.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <regex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

// A merge sort that recurses through std::function.
uint64_t Recursion(long scale) {
  return SumOfBoth([&](int thread) {
    uint64_t digest = 0;
    for (int r = 0; r < 3 * scale; ++r) {
      auto keys = Filled<int>(150000 + thread + r, 1 << 30), merged = keys;
      const std::function<void(long, long)> sort = [&](long begin, long end) {
        if (end - begin < 2) return;
        const long middle = (begin + end) / 2;
        sort(begin, middle);
        sort(middle, end);
        int *from = keys.data(), *to = merged.data();
        std::merge(from + begin, from + middle, from + middle, from + end, to + begin);
        std::copy(to + begin, to + end, from + begin);
      };
      sort(0, keys.size());
      digest += Digest(keys);
    }
    return digest;
  });
}

struct Number;
struct Negation;
struct Operation;

struct Visitor {
  virtual ~Visitor() = default;
  virtual void Visit(const Number&) = 0;
  virtual void Visit(const Negation&) = 0;
  virtual void Visit(const Operation&) = 0;
};

struct Expression {
  virtual ~Expression() = default;
  virtual void Accept(Visitor& visitor) const = 0;
};

struct Number : Expression {
  void Accept(Visitor& visitor) const override { visitor.Visit(*this); }
  uint64_t value = 0;
};

struct Negation : Expression {
  void Accept(Visitor& visitor) const override { visitor.Visit(*this); }
  std::unique_ptr<Expression> operand;
};

struct Operation : Expression {
  void Accept(Visitor& visitor) const override { visitor.Visit(*this); }
  bool multiplies = false;
  std::unique_ptr<Expression> left, right;
};

struct Evaluator : Visitor {
  void Visit(const Number& number) override { result = number.value; }
  void Visit(const Negation& negation) override {
    negation.operand->Accept(*this);
    result = -result;
  }
  void Visit(const Operation& operation) override {
    operation.left->Accept(*this);
    const uint64_t left = result;
    operation.right->Accept(*this);
    result = operation.multiplies ? (left | 1) * result : left + result;
  }
  uint64_t result = 0;
};

std::unique_ptr<Expression> RandomExpression(Random& random, long numbers) {
  if (random.Below(8) == 0) {
    auto negation = std::make_unique<Negation>();
    negation->operand = RandomExpression(random, numbers);
    return negation;
  }
  if (numbers == 1) {
    auto number = std::make_unique<Number>();
    number->value = random.Next();
    return number;
  }
  auto operation = std::make_unique<Operation>();
  const long on_left = 1 + random.Below(numbers - 1);
  operation->multiplies = random.Below(2);
  operation->left = RandomExpression(random, on_left);
  operation->right = RandomExpression(random, numbers - on_left);
  return operation;
}

// Both threads evaluate one expression tree.
uint64_t VirtualVisitor(long scale) {
  Random random(1);
  const auto tree = RandomExpression(random, 20000);
  return SumOfBoth([&](int) {
    uint64_t digest = 0;
    Evaluator evaluator;
    for (int r = 0; r < 50 * scale; ++r) {
      tree->Accept(evaluator);
      digest = digest * 31 + evaluator.result;
    }
    return digest;
  });
}

uint64_t Regex(long scale) {
  const std::regex source_file(R"(([a-z]+|[0-9]+|_)+\.(cc|h))");
  return SumOfBoth([&](int thread) {
    Random random(thread);
    uint64_t digest = 0;
    for (int i = 0; i < 16000 * scale; ++i) {
      std::string name;
      for (int j = 0; j < 24; ++j) name += "abz019_"[random.Below(7)];
      name += i % 2 ? ".cc" : ".h";
      std::smatch match;
      if (std::regex_match(name, match, source_file)) digest = digest * 31 + match.position(1);
    }
    return digest;
  });
}

struct Syntax {
  std::string text;
  std::vector<Syntax> children;
};

// sum = product {"+" product};  product = factor {"*" factor};
// factor = "(" sum ")" | name ["(" sum {"," sum} ")"].
class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source) {}

  Syntax Sum() { return Chain('+', "sum", &Parser::Product); }

 private:
  Syntax Product() { return Chain('*', "product", &Parser::Factor); }

  Syntax Chain(char sign, const char* kind, Syntax (Parser::*operand)()) {
    Syntax chain{kind, {}};
    do chain.children.push_back((this->*operand)());
    while (Take(sign));
    return chain.children.size() == 1 ? std::move(chain.children[0]) : std::move(chain);
  }

  Syntax Factor() {
    Syntax factor;
    if (Take('(')) {
      factor = Sum();
      Take(')');
      return factor;
    }
    while (at_ < source_.size() && source_[at_] >= 'a') factor.text += source_[at_++];
    if (Take('(')) {
      do factor.children.push_back(Sum());
      while (Take(','));
      Take(')');
    }
    return factor;
  }

  bool Take(char sign) {
    if (at_ == source_.size() || source_[at_] != sign) return false;
    ++at_;
    return true;
  }

  std::string_view source_;
  size_t at_ = 0;
};

void WriteFormula(Random& random, int depth, std::string& out) {
  const uint32_t form = depth ? random.Below(8) : 0;
  if (form < 3) {
    for (int n = 2 + random.Below(22); n > 0; --n) out += static_cast<char>('a' + random.Below(26));
    if (form == 0) return;
  }
  out += '(';
  WriteFormula(random, depth - 1, out);
  out += form < 3 ? ',' : "+*"[form % 2];
  WriteFormula(random, depth - 1, out);
  out += ')';
}

uint64_t Digest(const Syntax& syntax) {
  uint64_t digest = syntax.text.size() + syntax.text[0];
  for (const Syntax& child : syntax.children) digest = digest * 31 + Digest(child);
  return digest;
}

uint64_t DescentParser(long scale) {
  Random random(1);
  std::vector<std::string> formulas(100);
  for (std::string& formula : formulas) WriteFormula(random, 9, formula);
  return SumOfBoth([&](int) {
    uint64_t digest = 0;
    for (int r = 0; r < 5 * scale; ++r) {
      for (const std::string& formula : formulas) digest += Digest(Parser(formula).Sum());
    }
    return digest;
  });
}

}  // namespace

Workloads CallsWorkloads() {
  return {
      {"recursion", "calls", Recursion},
      {"visitor", "calls", VirtualVisitor},
      {"regex", "calls", Regex},
      {"parser", "calls", DescentParser},
  };
}

}  // namespace benchmarks
