// Keeps fork() from copying a process in the middle of work that holds locks.

#ifndef MATLOWER_CC_RUNTIME_FORK_BARRIER_H_
#define MATLOWER_CC_RUNTIME_FORK_BARRIER_H_

namespace matlower {

// While any of these lives, a fork() in another thread waits. The child has
// only the forking thread, so it would wait forever for a lock, or for the
// initialisation of a static, that another thread had begun.
//
// The holder must not wait for a thread that may fork: it must not ask for
// Python's GIL, for instance.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

}  // namespace matlower

#endif  // MATLOWER_CC_RUNTIME_FORK_BARRIER_H_
