// The kernel of tests/programs/stress/indexed.c, on a plain array.
enum { SIZE = 64 };

void blend_outer(float (*restrict m)[SIZE], const float* restrict u,
                 const float* restrict v) {
  for (int j = 0; j < SIZE; j++)
    for (int i = 0; i < SIZE; i++) m[j][i] = 0.5f * m[j][i] + u[i] * v[j];
}
