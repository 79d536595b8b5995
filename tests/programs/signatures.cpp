// A parameter of each kind that the calling convention treats in its own way. The integer after
// each is in the right place only if all before it were understood.
#include <string>

// A weak function may be replaced, so its callers must pass even the arguments that it ignores.
#define KEEP __attribute__((weak))
#define USE(x) asm volatile("" : : "g"(&(x)) : "memory")

struct Empty {};
struct Point {
  int x, y;
};
struct Reals {
  double a, b;
};
struct Mixed {
  long a;
  double b;
};
struct Big {
  long a[5];
};
struct Bits {
  unsigned a : 3;
  float b;
};
struct __attribute__((packed)) Packed {
  char a;
  long b;
};
struct Owner {
  int a;
  Owner(int n) : a(n) {}
  Owner(const Owner& o) : a(o.a) {}
};
struct Holder {
  Owner owner;
};
struct Shape {
  virtual int area(int n) const;
  int side = 2;
};
template <typename T>
struct Box {
  T value;
};
enum class Level : char { kLow = 1, kHigh = 4 };
enum Sign { kMinus = -1, kPlus = 1 };
typedef enum { kNo, kYes } Answer;

__attribute__((noinline)) int Shape::area(int n) const {
  USE(n);
  return side * n;
}
KEEP void structs(Empty, int a, Point p, Reals, Mixed, Big, int b, double x) { USE(p); }
KEEP void odd(Bits, Packed, Box<float>, __int128, int a, _Complex double, double x) { USE(a); }
// NOLINTNEXTLINE(performance-unnecessary-value-param): passing by value is the point.
KEEP void owners(Owner, int a, Holder, int b) { USE(a); }
KEEP Big returns_big(int a) {
  USE(a);
  return {{a}};
}
KEEP Reals returns_reals(int a) {
  USE(a);
  return {1, 2};
}
// NOLINTNEXTLINE(performance-unnecessary-value-param): passing by value is the point.
KEEP std::string strings(std::string s, const char* t, char c, const std::string* none) {
  USE(t);
  return s + t;
}
KEEP Level enums(Level l, Sign s, Answer a) {
  USE(a);
  return Level(5);
}
KEEP bool narrow(bool a, unsigned char b, signed char c, short d, unsigned e, int f, int g) {
  USE(g);
  return f < c;
}
KEEP long double reals(float a, long double b, double c, int d, long double e) {
  USE(d);
  return b + e;
}
KEEP int thrower(int n) {
  USE(n);
  if (n > 0) throw n;
  return n;
}
template <typename... T>
__attribute__((noinline)) int pack(T... n) {
  auto sum = (n + ...);
  USE(sum);
  return sizeof...(n);
}

int main() {
  volatile int one = 1;
  structs({}, one, {3, 4}, {}, {}, {}, 2, 0.5);
  odd({}, {}, {}, 9, one, 3, 0.5);
  owners(Owner(8), one, Holder{Owner(9)}, 2);
  Big big = returns_big(one);
  Reals two = returns_reals(one);
  // NOLINTNEXTLINE(bugprone-unused-local-non-trivial-variable): only the tracer looks at it.
  std::string text = strings("hi", "!", 'x', nullptr);
  Level level = enums(Level::kHigh, kMinus, kYes);
  bool less = narrow(one, 200, -3, -4, 70000, -5, -6);
  long double sum = reals(one, 2, 3, 4, 5);
  int count = pack(+one, one * 2.5);
  static Shape shape;
  Shape* volatile any = &shape;
  any->area(3);
  USE(big);
  USE(two);
  USE(level);
  USE(less);
  USE(sum);
  USE(count);
  try {
    thrower(one);
  } catch (int) {
  }
}
