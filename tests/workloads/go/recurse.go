// Writes a CPU and a heap profile (its two arguments) of recursive and inlined calls, with Go's own profiler.
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func mix(x int) int {
	return x*x%1000003*x%999983 + x
}

func even(depth int) int {
	if depth < 2 {
		return mix(len(kept))
	}
	return odd(depth-1) + even(depth-2)
}

//go:noinline
func odd(depth int) int {
	return mix(even(depth))
}

func cpuMicroseconds() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() / 1000
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	cpu, err := os.Create(os.Args[1])
	check(err)
	heap, err := os.Create(os.Args[2])
	check(err)
	check(pprof.StartCPUProfile(cpu))
	for cpuMicroseconds() < 500000 {
		kept = append(kept, make([]byte, 1<<18+even(25)%64))
	}
	pprof.StopCPUProfile()
	runtime.GC()
	check(pprof.Lookup("allocs").WriteTo(heap, 0))
}
