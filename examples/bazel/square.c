// Squares a matrix of ones, and takes a determinant. Exits 0 if both are right.
#include "matlower/linalg.h"

typedef ML_MATRIX(int, 20, 20) Matrix;

Matrix matrix;
double pair[2][2] = {{1, 2}, {3, 4}};

int main(void) {
  matrix += 1;
  matrix = matrix * matrix;
  return matrix[3][17] != 20 || ml_det(pair) != -2;
}
