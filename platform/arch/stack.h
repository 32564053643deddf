/* stack.h - runs a function on another stack. Context: thread. */
#pragma once

/* `top` is aligned as a stack must be. */
void stack_call(void (*work)(void), void *top);
