// A sum starts from +0, so it is never -0, wherever that +0 is added.
// RUN: %clang -O2 -DT=float -DN=2 %s -o %t && %t
// RUN: %clang -O2 -DT=double -DN=4 %s -o %t && %t
// RUN: %clang -O2 -DT=float -DN=3 -march=native -ffp-contract=fast %s -o %t && %t

#ifndef T
#define T float
#define N 4
#endif

typedef T Matrix __attribute__((matrix_type(N, N)));
enum { STEPS = 3 };

__attribute__((noinline)) void affine(Matrix* out, Matrix* a, Matrix* b, Matrix* c) {
  *out = *a * *b + *c;
}

__attribute__((noinline)) void chain(Matrix* restrict out, Matrix* a, Matrix* b, int steps) {
  Matrix x = *a;
  for (int i = 0; i < steps; i++) out[i] = x = x * b[i];
}

// The addend's other use must still see its sign.
__attribute__((noinline)) void scaled(Matrix* out, Matrix* a, Matrix* b, Matrix* c) {
  Matrix addend = *c;
  *out = addend - (*a * *b + addend);
}

Matrix zeros, minus_zeros, minus_ones[STEPS], out[STEPS];
volatile int steps = STEPS;

static void fill(Matrix* matrices, int count, T value) {
  for (int i = 0; i < count * N * N; i++) ((T*)matrices)[i] = value;
}

static int negatives(int count) {
  int found = 0;
  for (int i = 0; i < count * N * N; i++) found += !!__builtin_signbit(((T*)out)[i]);
  return found;
}

int main(void) {
  fill(&minus_zeros, 1, -0.0);
  fill(minus_ones, STEPS, -1);
  affine(out, &zeros, minus_ones, &minus_zeros);
  if (negatives(1) != 0) return 1;
  chain(out, &zeros, minus_ones, steps);
  if (negatives(STEPS) != 0) return 2;
  scaled(out, &zeros, minus_ones, &minus_zeros);
  return negatives(1) == N * N ? 0 : 3;
}
