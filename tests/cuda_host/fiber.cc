/* swapcontext() makes a system call for the signal mask, and a run switches millions of times, so
 * x86-64 has its own switch. */
#include "fiber.h"

#include "machine.h"

#include <sys/mman.h>

#ifdef CUDA_HOST_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

#ifndef CUDA_HOST_UCONTEXT
/* Pushes the registers that a call must preserve, changes stacks, and pops the other side's. */
extern "C" void cuda_host_switch(void **save, void *restore);
constexpr int SAVED_REGISTERS = 6;
asm(".pushsection .text\n"
    ".globl cuda_host_switch\n"
    ".hidden cuda_host_switch\n"
    "cuda_host_switch:\n"
    "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "    mov %rsp, (%rdi)\n"
    "    mov %rsi, %rsp\n"
    "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "    ret\n"
    ".popsection\n");
#endif

namespace cuda_host
{
namespace
{

constexpr size_t STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10;

Fiber scheduler; /* Whichever thread called resume(). */
Fiber *running;

} // namespace

bool Fiber::start(void (*body)())
{
    char *const pages = reserve_pages(GUARD_BYTES + STACK_BYTES);
    if (!pages || mprotect(pages + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE))
        return false;
    entry = body;
    stack = pages + GUARD_BYTES;
    stack_bytes = STACK_BYTES;
    sanitizer_state = nullptr;
#ifdef CUDA_HOST_UCONTEXT
    if (getcontext(&context))
        return false;
    context.uc_stack = {pages + GUARD_BYTES, 0, STACK_BYTES};
    makecontext(&context, enter, 0);
#else
    /* Tops at different places in a page keep the fibers out of each other's cache sets. */
    static size_t colour;
    colour = (colour + 320) % 4096;
    /* As if enter() had been called, with a null return address. */
    auto *top = reinterpret_cast<void (**)()>(pages + GUARD_BYTES + STACK_BYTES - colour);
    top[-2] = enter;
    stack_pointer = top - 2 - SAVED_REGISTERS;
#endif
    return true;
}

void Fiber::arrive([[maybe_unused]] Fiber &at)
{
#ifdef CUDA_HOST_ASAN
    Fiber &left = &at == &scheduler ? *running : scheduler;
    __sanitizer_finish_switch_fiber(at.sanitizer_state, &left.stack, &left.stack_bytes);
#endif
}

void Fiber::enter()
{
    arrive(*running);
    running->entry();
}

void Fiber::switch_stacks(Fiber &from, Fiber &to)
{
#ifdef CUDA_HOST_ASAN
    __sanitizer_start_switch_fiber(&from.sanitizer_state, to.stack, to.stack_bytes);
#endif
#ifdef CUDA_HOST_UCONTEXT
    swapcontext(&from.context, &to.context);
#else
    cuda_host_switch(&from.stack_pointer, to.stack_pointer);
#endif
    arrive(from);
}

void Fiber::resume()
{
    running = this;
    switch_stacks(scheduler, *this);
}

void Fiber::yield()
{
    switch_stacks(*running, scheduler);
}

} // namespace cuda_host
