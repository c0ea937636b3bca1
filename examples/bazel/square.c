// Squares a matrix of ones. Exits 0 if the result is right.
typedef int Matrix __attribute__((matrix_type(20, 20)));

Matrix matrix;

int main(void) {
  matrix += 1;
  matrix = matrix * matrix;
  return matrix[3][17] != 20;
}
