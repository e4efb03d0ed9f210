// Switching between stacks. ucontext is portable, but makes a system call at every switch.
#pragma once

#include <cstddef>

#if defined(__x86_64__) && !defined(PORTABLE_FIBERS)

extern "C" void swap_stacks(void** save, void* load);
asm(R"(
  .text
  .hidden swap_stacks
  .globl swap_stacks
swap_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

struct Fiber {
  void* stack_pointer;

  // Lays the stack out as if `swap_stacks` had been called just before `entry`.
  void prepare(char* stack, size_t bytes, void (*entry)()) {
    void** top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    stack_pointer = top - 8;
  }

  void switch_to(Fiber& next) { swap_stacks(&stack_pointer, next.stack_pointer); }
};

#else

#include <ucontext.h>

struct Fiber {
  ucontext_t context;

  void prepare(char* stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
  }

  void switch_to(Fiber& next) { swapcontext(&context, &next.context); }
};

#endif
