#include "cc/runtime/fork_barrier.h"

#include <pthread.h>

namespace matlower {
namespace {

// Barriers read it, and a fork writes it. Readers go first by default, so a
// holder may wait for a thread that takes a barrier of its own.
pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
thread_local int barriers_held = 0;

// A thread that forks behind its own barrier can't wait for that to end.
void BeforeFork() {
  if (barriers_held == 0) pthread_rwlock_wrlock(&lock);
}

void AfterForkInParent() {
  if (barriers_held == 0) pthread_rwlock_unlock(&lock);
}

// The lock's owners and waiters are not in this process.
void AfterForkInChild() {
  pthread_rwlock_init(&lock, nullptr);
  if (barriers_held != 0) pthread_rwlock_rdlock(&lock);
}

[[maybe_unused]] const int kRegistered =
    pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);

}  // namespace

ForkBarrier::ForkBarrier() {
  if (barriers_held++ == 0) pthread_rwlock_rdlock(&lock);
}

ForkBarrier::~ForkBarrier() {
  if (--barriers_held == 0) pthread_rwlock_unlock(&lock);
}

}  // namespace matlower
