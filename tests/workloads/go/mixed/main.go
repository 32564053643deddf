// Spends a second in C, in Go and in the collector, which runs on the system stack.
package main

// static __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 20000000; i++); }
import "C"

import (
	"runtime"
	"time"
)

type node struct{ next *node }

var kept *node

//go:noinline
func inC() {
	C.spin()
}

func main() {
	for i := 0; i < 200000; i++ {
		kept = &node{kept}
	}
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		inC()
		runtime.GC()
	}
}
