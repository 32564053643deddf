/* stack.h - runs a function on another stack. Context: any. */
#pragma once

/* `top` is aligned as a stack must be. */
void stack_call(void (*work)(void *), void *argument, void *top);
