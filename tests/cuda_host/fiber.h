/* Cooperative threads, on which the threads of a block wait for one another. */
#ifndef CUDA_HOST_FIBER_H
#define CUDA_HOST_FIBER_H

#include <stddef.h>

#if !defined(__x86_64__) || !defined(__ELF__)
#define CUDA_HOST_UCONTEXT
#endif
#ifdef CUDA_HOST_UCONTEXT
#include <ucontext.h>
#endif

namespace cuda_host
{

/* A fiber lasts as long as the process, and its body never returns. */
class Fiber
{
  public:
    /* The first resume() enters `body`. False if there is no memory for a stack. */
    bool start(void (*body)());
    /* Runs the fiber until it calls yield(). */
    void resume();
    static void yield();

  private:
    static void enter();
    static void switch_stacks(Fiber &from, Fiber &to);
    static void arrive(Fiber &at);

#ifdef CUDA_HOST_UCONTEXT
    ucontext_t context;
#else
    void *stack_pointer;
#endif
    void (*entry)();
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_state;
};

} // namespace cuda_host

#endif
