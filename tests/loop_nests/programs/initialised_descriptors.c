// A filter's prediction and gain on a DSP library whose descriptors are filled
// in by a function, and whose loops count down in 16 bits.
#include "report.h"

enum { N = 9, M = 6 };

typedef struct {
  uint16_t rows, cols;
  float* data;
} Matrix;

void matrix_init(Matrix* m, uint16_t rows, uint16_t cols, float* data) {
  m->rows = rows;
  m->cols = cols;
  m->data = data;
}

int matrix_multiply(const Matrix* a, const Matrix* b, Matrix* out) {
  float *row_start = a->data, *write = out->data;
  const uint16_t depth = a->cols, cols = b->cols;
  uint16_t row = a->rows, at = 0;
  if (a->cols != b->rows || a->rows != out->rows || b->cols != out->cols)
    return -3;
  do {
    float *next = write + at, *down = b->data;
    uint16_t col = cols;
    do {
      float sum = 0.0f, *across = row_start;
      uint16_t left = depth;
      while (left > 0U) {
        sum += *across++ * *down;
        down += cols;
        left--;
      }
      *next++ = sum;
      col--;
      down = b->data + (cols - col);
    } while (col > 0U);
    at = at + cols;
    row_start = row_start + depth;
    row--;
  } while (row > 0U);
  return 0;
}

int matrix_transpose(const Matrix* in, Matrix* out) {
  const float* read = in->data;
  for (uint16_t r = 0; r < in->rows; r++) {
    float* write = out->data + r;
    for (uint16_t left = in->cols; left > 0; left--, write += in->rows)
      *write = *read++;
  }
  return 0;
}

KERNEL int project(float* s, float* f, float* p, float* h) {
  float ft_data[N * N], fp_data[N * N], next_data[N * N], hp_data[M * N],
      ht_data[N * M];
  Matrix mf, mp, mh, ms, ft, fp, next, hp, ht;
  matrix_init(&mf, N, N, f), matrix_init(&mp, N, N, p),
      matrix_init(&mh, M, N, h);
  matrix_init(&ms, M, M, s), matrix_init(&ft, N, N, ft_data),
      matrix_init(&fp, N, N, fp_data);
  matrix_init(&next, N, N, next_data), matrix_init(&hp, M, N, hp_data),
      matrix_init(&ht, N, M, ht_data);
  int status = matrix_transpose(&mf, &ft);
  status |= matrix_multiply(&mf, &mp, &fp);
  status |= matrix_multiply(&fp, &ft, &next);
  status |= matrix_multiply(&mh, &next, &hp);
  status |= matrix_transpose(&mh, &ht);
  return status | matrix_multiply(&hp, &ht, &ms);
}

static float s[M * M], f[N * N], p[N * N], h[M * N];

static void run(void) { project(s, f, p, h); }

int main(int argc, char** argv) {
  FILL_F32(f);
  FILL_F32(p);
  FILL_F32(h);
  return report(argc, run, s, sizeof s);
}
