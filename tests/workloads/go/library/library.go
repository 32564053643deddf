// A library whose goroutines run on small stacks, with no room for a signal handler.
package main

// #include <time.h>
import "C"

import "sync"

//go:noinline
func descend(depth int) int {
	if depth > 0 {
		return descend(depth-1) + 1
	}
	sum := 1
	for i := 0; i < 5000; i++ {
		sum = sum*33 + i
	}
	return sum
}

//export work
func work() {
	for start := C.clock(); C.clock()-start < 2*C.CLOCKS_PER_SEC; {
		var group sync.WaitGroup
		for depth := 0; depth < 128; depth++ {
			group.Add(1)
			go func(depth int) {
				defer group.Done()
				descend(depth)
			}(depth)
		}
		group.Wait()
	}
}

func main() {}
