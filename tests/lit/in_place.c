// A product that goes over one of its operands is right, whether that is known while compiling or only found at run time.
// RUN: %clang -O2 -march=native %s -o %t && %t
// RUN: %clang -O2 %s -o %t && %t

#define LOAD __builtin_matrix_column_major_load
#define STORE __builtin_matrix_column_major_store
enum { SIZE = 4000 };
static float got[SIZE], want[SIZE], square[SIZE];

static void fill(void) {
  for (int i = 0; i < SIZE; i++) got[i] = want[i] = square[i] = (float)(i * i % 7);
}

// `want` is `rows` x `cols`, and is multiplied by `square` from one side.
static int differs(int rows, int cols, int stride, int from_left) {
  static float sums[SIZE];
  for (int at = 0; at < rows * cols; at++) {
    int i = at % rows, j = at / rows;
    sums[at] = 0;
    for (int k = 0; k < (from_left ? rows : cols); k++) {
      sums[at] += from_left ? square[i + k * rows] * want[k + j * stride] : want[i + k * stride] * square[k + j * cols];
    }
  }
  for (int at = 0; at < rows * cols; at++) want[at % rows + at / rows * stride] = sums[at];
  return __builtin_memcmp(got, want, sizeof got) != 0;
}

static float* volatile unknown = got;

#define TRY(rows, cols, stride, to)                                        \
  fill();                                                                    \
  STORE(LOAD(square, rows, rows, rows) * LOAD(got, rows, cols, stride), to, stride); \
  if (differs(rows, cols, stride, 1)) return 1;                              \
  fill();                                                                    \
  STORE(LOAD(got, rows, cols, stride) * LOAD(square, cols, cols, cols), to, stride); \
  if (differs(rows, cols, stride, 0)) return 1;
#define TRY_BOTH(rows, cols, stride) TRY(rows, cols, stride, got) TRY(rows, cols, stride, unknown)

int main(void) {
  TRY_BOTH(3, 50, 3)
  TRY_BOTH(7, 33, 9)
  TRY_BOTH(13, 13, 13)
  TRY_BOTH(51, 3, 51)
  TRY_BOTH(45, 5, 47)
  return 0;
}
