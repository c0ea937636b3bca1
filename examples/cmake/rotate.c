// Four quarter turns are the identity. Exits 0 if so.
typedef float Matrix __attribute__((matrix_type(2, 2)));

Matrix quarter_turn;

int main(void) {
  quarter_turn[0][1] = -1;
  quarter_turn[1][0] = 1;
  const Matrix half = quarter_turn * quarter_turn;
  const Matrix whole = half * half;
  return half[0][0] != -1 || whole[0][0] != 1 || whole[0][1] != 0;
}
