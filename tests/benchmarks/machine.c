// The timing loop, and kernels that do nothing but multiply and add at full
// width.
#include <immintrin.h>

typedef void Kernel(void* out, void* a, void* b, void* c);

void repeat(long calls, Kernel* kernel, void* out, void* a, void* b, void* c) {
  for (long i = 0; i < calls; i++) kernel(out, a, b, c);
}

#if defined(__AVX512BW__)
#define BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define BYTES 32
#define X86(name) _mm256_##name
#else
#define BYTES 16
#define X86(name) _mm_##name
#endif

typedef float F32 __attribute__((vector_size(BYTES)));
typedef double F64 __attribute__((vector_size(BYTES)));
typedef int I32 __attribute__((vector_size(BYTES)));

// Enough independent sums to hide any latency, and few enough for 16 registers.
enum { SUMS = 12, TURNS = 1000 };

// Defines `name`, and name_products: how many products one call of it sums.
#define PEAK(name, Vector, products_per_lane, step)               \
  const long name##_products = (long)TURNS * SUMS *               \
                               (BYTES / sizeof((Vector){0}[0])) * \
                               (products_per_lane);               \
  void name(Vector* out, Vector* a, Vector* b) {                  \
    Vector sums[SUMS], x = *a, y = *b;                            \
    for (int i = 0; i < SUMS; i++) sums[i] = out[i];              \
    for (int turn = 0; turn < TURNS; turn++) {                    \
      _Pragma("unroll") for (int i = 0; i < SUMS; i++) {          \
        Vector sum = sums[i];                                     \
        __asm__ volatile("" : "+v"(x), "+v"(sum));                \
        sums[i] = step;                                           \
      }                                                           \
    }                                                             \
    for (int i = 0; i < SUMS; i++) out[i] = sums[i];              \
  }

PEAK(peak_float32, F32, 1, sum + x * y)
PEAK(peak_float64, F64, 1, sum + x * y)

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
PEAK(peak_int8, I32, 4, X86(dpbusd_epi32)(sum, x, y))
#else
// pmaddubsw takes twice as many, but saturates.
PEAK(peak_int8, I32, 2, sum + (I32)X86(madd_epi16)(x, y))
#endif

#ifdef __AVX512BF16__
PEAK(peak_bfloat16, F32, 2, _mm512_dpbf16_ps(sum, (__m512bh)x, (__m512bh)y))
#else
PEAK(peak_bfloat16, F32, 1, sum + x * y)
#endif
