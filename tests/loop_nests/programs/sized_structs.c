// The exponential of a matrix by its series, on structs that carry their sizes
// and have room for the largest.
#include "report.h"

enum { MOST = 12, N = 10, TERMS = 6 };

typedef struct {
  int rows, cols;
  double at[MOST][MOST];
} Matrix;

static void multiply(Matrix* out, const Matrix* a, const Matrix* b) {
  out->rows = a->rows;
  out->cols = b->cols;
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < b->cols; j++) {
      double sum = 0;
      for (int k = 0; k < a->cols; k++) sum += a->at[i][k] * b->at[k][j];
      out->at[i][j] = sum;
    }
}

KERNEL void exponential(double out[N][N], double in[N][N]) {
  Matrix a, sum, product;
  a.rows = a.cols = sum.rows = sum.cols = N;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      a.at[i][j] = in[i][j];
      sum.at[i][j] = i == j;
    }
  for (int term = TERMS; term > 0; term--) {
    multiply(&product, &a, &sum);
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++)
        sum.at[i][j] = (i == j) + product.at[i][j] / term;
  }
  multiply(&product, &sum, &sum);
  for (int i = 0; i < N; i++) memcpy(out[i], product.at[i], sizeof out[i]);
}

static double in[N][N], out[N][N];

static void run(void) { exponential(out, in); }

int main(int argc, char** argv) {
  FILL_F64(in);
  return report(argc, run, out, sizeof out);
}
