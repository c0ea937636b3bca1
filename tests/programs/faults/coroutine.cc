// Keeps matrices in the frames of coroutines, which `operator new` aligns to 16
// bytes only. Exits 0 when right.
#include <coroutine>
#include <cstdlib>
#include <initializer_list>

using Matrix = double __attribute__((matrix_type(8, 8)));
using Small = double __attribute__((matrix_type(4, 4)));

namespace {

size_t shift = 0;
int blocks = 0;

struct Task {
  // NOLINTNEXTLINE(readability-identifier-naming): the language names these.
  struct promise_type {
    // Gives each remainder modulo 64 in turn, and checks what comes back.
    static void* operator new(size_t bytes) {
      ++blocks;
      char* block =
          static_cast<char*>(std::aligned_alloc(64, bytes / 64 * 64 + 192));
      *reinterpret_cast<size_t*>(block) = bytes;
      return block + 64 + shift;
    }
    static void operator delete(void* frame, size_t bytes) {
      --blocks;
      char* block = static_cast<char*>(frame) - 64 - shift;
      if (*reinterpret_cast<size_t*>(block) != bytes) std::abort();
      std::free(block);
    }
    // NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
    Task get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
    // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)
  };
  std::coroutine_handle<promise_type> handle;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): that is what is tested.
__attribute__((noinline)) Matrix Cube(Matrix a) { return a * a * a; }

Task ByValue(const Matrix* in, Matrix* out) {
  for (int i = 0; i < 2; ++i) {
    *out = Cube(*in);
    co_await std::suspend_always{};
  }
}

Task AcrossSuspension(const Matrix* in, Matrix* out) {
  const Matrix square = *in * *in;
  co_await std::suspend_always{};
  *out = square * *in;
}

Task InRegisters(const Matrix* in, Matrix* out) {
  const Small corner = __builtin_matrix_column_major_load(
      reinterpret_cast<const double*>(in), 4, 4, 8);
  const Small square = corner * corner;
  co_await std::suspend_always{};
  __builtin_matrix_column_major_store(square * corner,
                                      reinterpret_cast<double*>(out), 8);
}

Matrix in, out;

bool Cubes(Task task) {
  out[1][1] = 0;
  while (!task.handle.done()) task.handle.resume();
  task.handle.destroy();
  return out[1][1] == 8 && blocks == 0;
}

}  // namespace

int main() {
  for (int i = 0; i < 8; ++i) in[i][i] = 2;
  for (shift = 0; shift < 64; shift += 16) {
    for (Task (*volatile start)(const Matrix*, Matrix*) :
         {ByValue, AcrossSuspension, InRegisters}) {
      if (!Cubes(start(&in, &out))) return 1;
    }
    // Here the frame may be moved to this function's stack.
    if (!Cubes(AcrossSuspension(&in, &out))) return 1;
  }
  return 0;
}
