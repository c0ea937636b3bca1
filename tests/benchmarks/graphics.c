// What graphics code does with N x N matrices of T. Each kernel makes one pass
// over COUNT items.
#ifndef T
#define T float
#define N 4
#define COUNT 64
#endif

typedef T Matrix __attribute__((matrix_type(N, N)));
typedef T Vector __attribute__((matrix_type(N, 1)));

#define TRANSPOSE __builtin_matrix_transpose

// The empty assembly keeps each item's work apart, as a real caller would.
#define EACH(name, Out, B, statement)                \
  void name(Out* out, const Matrix* a, const B* b) { \
    for (int i = 0; i < COUNT; i++) {                \
      statement;                                     \
      __asm__ volatile("" ::: "memory");             \
    }                                                \
  }

// These have external linkage, so that they keep the platform's convention.
#define EXPORTED __attribute__((noinline, visibility("hidden")))
EXPORTED Matrix compose(Matrix a, Matrix b) { return a * b; }
EXPORTED Vector apply(Matrix a, Vector v) { return a * v; }
EXPORTED Matrix rebase(Matrix a, Matrix b) { return a * b * TRANSPOSE(a); }
EXPORTED Matrix blend(Matrix a, Matrix b) { return a * (T)0.25 + TRANSPOSE(b); }

EACH(product_by_value, Matrix, Matrix, out[i] = compose(a[i], b[i]))
EACH(vector_by_value, Vector, Vector, out[i] = apply(a[i], b[i]))
EACH(sandwich_by_value, Matrix, Matrix, out[i] = rebase(a[i], b[i]))
EACH(blend_by_value, Matrix, Matrix, out[i] = blend(a[i], b[i]))
EACH(product, Matrix, Matrix, out[i] = a[i] * b[i])
EACH(relative, Matrix, Matrix, out[i] = TRANSPOSE(a[i]) * b[i])
EACH(vector, Vector, Vector, out[i] = a[i] * b[i])

void points(Vector* restrict out, const Matrix* a, const Vector* b) {
  for (int i = 0; i < COUNT; i++) out[i] = *a * b[i];
}

// In the rest, each step waits for the one before it.
void joints(Matrix* restrict out, const Matrix* a, const Matrix* b) {
  Matrix pose = *b;
  for (int i = 0; i < COUNT; i++) out[i] = pose = pose * a[i];
}

void orbit(Vector* restrict out, const Matrix* a, const Vector* b) {
  Vector x = *b;
  for (int i = 0; i < COUNT; i++) out[i] = x = *a * x + b[i];
}

void covariance(Matrix* restrict out, const Matrix* a, const Matrix* b) {
  Matrix p = *b;
  for (int i = 0; i < COUNT; i++) out[i] = p = *a * p * TRANSPOSE(*a) + *b;
}

EXPORTED void predict(Matrix* p, const Matrix* f, const Matrix* q) {
  *p = *f * *p * TRANSPOSE(*f) + *q;
}

void covariance_in_place(Matrix* out, const Matrix* a, const Matrix* b) {
  *out = *b;
  for (int i = 0; i < COUNT; i++) predict(out, a, b);
}
