#include "cc/jit/host_symbols.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "cc/runtime/interrupt.h"

// The back end calls these conversions where the CPU has no instruction. Only
// recent systems have them (bfloat's came with GCC 13), so they are linked in
// from the toolchain's libgcc.a.
#if defined(__x86_64__)
#define MATLOWER_X87_HELPERS(X) X(extendhfxf2) X(truncxfhf2) X(truncxfbf2)
#define MATLOWER_HALF_HELPERS(X) \
  X(extendhfsf2) X(extendhfdf2) X(truncsfhf2) X(truncdfhf2)
#else
#define MATLOWER_X87_HELPERS(X)
#define MATLOWER_HALF_HELPERS(X)
#endif
#define MATLOWER_HELPERS(X) \
  MATLOWER_X87_HELPERS(X)   \
  MATLOWER_HALF_HELPERS(X)  \
  X(extendhftf2)            \
  X(trunctfhf2)             \
  X(fixhfti)                \
  X(fixunshfti)             \
  X(floattihf)              \
  X(floatuntihf)            \
  X(extendbfsf2)            \
  X(truncsfbf2)             \
  X(truncdfbf2)             \
  X(trunctfbf2)

// Only their addresses are taken, so the types don't matter.
#define MATLOWER_DECLARE(name) void name() __asm__("__" #name);
namespace matlower::libgcc {
MATLOWER_HELPERS(MATLOWER_DECLARE)
}  // namespace matlower::libgcc

namespace matlower {
namespace {

// glibc's vector functions are two to four times as fast as SLEEF's, but most
// came only with glibc 2.35. SLEEF lies beside this library, if anywhere.
void* FindVectorFunction(const std::string& name) {
  static void* const kGlibc = dlopen("libmvec.so.1", RTLD_LAZY);
  static void* const kSleef = dlopen("$ORIGIN/libsleefgnuabi.so.3", RTLD_LAZY);
  for (void* library : {kGlibc, kSleef}) {
    if (library == nullptr) continue;
    if (void* address = dlsym(library, name.c_str())) return address;
  }
  return nullptr;
}

}  // namespace

void* FindHostSymbol(const std::string& name) {
  if (name.starts_with("_ZGV")) {
    if (void* address = FindVectorFunction(name)) return address;
  }
  if (name == kPollSymbol) return reinterpret_cast<void*>(&PollInterrupt);
  using Helper = std::pair<std::string_view, void (*)()>;
#define MATLOWER_ENTRY(name) {"__" #name, &libgcc::name},
  static constexpr auto kHelpers =
      std::to_array<Helper>({MATLOWER_HELPERS(MATLOWER_ENTRY)});
  for (const auto& [helper, address] : kHelpers) {
    if (name == helper) return reinterpret_cast<void*>(address);
  }
  static const std::array<void*, 4> kLibraries = {
      RTLD_DEFAULT, dlopen("libm.so.6", RTLD_LAZY),
      dlopen("libgcc_s.so.1", RTLD_LAZY), dlopen("libstdc++.so.6", RTLD_LAZY)};
  for (void* library : kLibraries) {
    if (void* address = dlsym(library, name.c_str())) return address;
  }
  return nullptr;
}

}  // namespace matlower
