// Where denormals are flushed, a sum from +0 can become -0, and a later zero
// term then counts.
// RUN: %clang -O2 -fdenormal-fp-math=preserve-sign %s -o %t
// RUN: %t

#include <xmmintrin.h>

typedef float Square __attribute__((matrix_type(12, 12)));
typedef float Wide __attribute__((matrix_type(4, 3)));
typedef float Three __attribute__((matrix_type(3, 1)));
typedef float Four __attribute__((matrix_type(4, 1)));

__attribute__((noinline)) float small(const Wide* a, const Three* b) {
  static volatile Four result;
  Four product = *a * *b;
  result = product;
  return product[0][0];
}

__attribute__((noinline)) void sparse(Square* out, const Square* a) {
  Square b = {};
  b[0][0] = b[1][0] = 1;
  *out = *a * b;
}

static Wide a;
static Three b;
static Square large, out;

int main(void) {
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  a[0][0] = large[0][0] = -0x1.8p-126F;
  a[0][1] = large[0][1] = 0x1p-126F;
  a[0][2] = -0.0F;
  b += 1;
  sparse(&out, &large);
  return !__builtin_signbit(small(&a, &b)) || __builtin_signbit(out[0][0]);
}
