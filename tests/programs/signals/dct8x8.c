// The JPEG forward transform: level shift, then C X C^T on each 8x8 block of an
// image.
#include "../harness.h"

enum { WIDTH = 64, HEIGHT = 48 };
typedef float Block MATRIX(8, 8);

// The image and the coefficients are column-major; the sizes are multiples
// of 8.
KERNEL void dct_image(float* coefficients, const float* image, size_t height,
                      size_t width, const Block* basis) {
  Block c = *basis;
  for (size_t x = 0; x < width; x += 8) {
    for (size_t y = 0; y < height; y += 8) {
      size_t corner = x * height + y;
      Block pixels =
          __builtin_matrix_column_major_load(image + corner, 8, 8, height);
      Block spectrum = c * (pixels - 128.0f) * __builtin_matrix_transpose(c);
      __builtin_matrix_column_major_store(spectrum, coefficients + corner,
                                          height);
    }
  }
}

static Block basis;
static float image[WIDTH * HEIGHT], coefficients[WIDTH * HEIGHT];

static void run(void) { dct_image(coefficients, image, HEIGHT, WIDTH, &basis); }

static double cosine_basis(int frequency, int position) {
  return sqrt(frequency ? 0.25 : 0.125) *
         cos((2 * position + 1) * frequency * M_PI / 16);
}

static Ref reference(void) {
  Ref pixels = ref_f32(image, HEIGHT, WIDTH), want = ref_zero(HEIGHT, WIDTH);
  FOR_EACH(want, y, x)
  for (int j = 0; j < 8; j++)
    for (int i = 0; i < 8; i++)
      AT(want, y, x) += (AT(pixels, y / 8 * 8 + i, x / 8 * 8 + j) - 128) *
                        cosine_basis(y % 8, i) * cosine_basis(x % 8, j);
  return want;
}

int main(int argc, char** argv) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j++) basis[i][j] = (float)cosine_basis(i, j);
  fill_f32(image, sizeof image, 0, 255);
  run();
  return finish(matches_f32("coefficients", coefficients, reference()), argc,
                run);
}
