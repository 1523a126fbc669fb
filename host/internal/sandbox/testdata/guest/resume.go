package main

import (
	"fmt"
	"iter"
	"runtime"
)

// resume leaves functions in each way that Go's runtime must later resume them from, and says what came of it.
func resume() string {
	var nowhere *[4]int
	sent := make(chan int)
	go func() {
		defer close(sent)
		sent <- deep(2000)
		runtime.Goexit()
	}()
	next, stop := iter.Pull(func(yield func(int) bool) {
		for n := range sent {
			runtime.GC()
			yield(n)
		}
	})
	defer stop()
	depth, _ := next()
	_, more := next()
	return fmt.Sprint(depth, more, recovers(func() { inBatch = nowhere[1] }), recovers(explode), recovers(func() { kept[len(kept)] = nil }), recovers(func() {}),
		element(nil, 1), element([]int{5, 6}, 1))
}

// deep outgrows its stack.
func deep(n int) int {
	var frame [16]int
	frame[n%16] = 1
	if n == 0 {
		return 0
	}
	return deep(n-1) + frame[n%16]
}

func recovers(f func()) (count int) {
	for range 2 { // In a loop, what is deferred is not written out at each return.
		defer func() {
			if recover() != nil {
				count++
			}
		}()
	}
	f()
	return 0
}

// element ends with the panic of its bounds check. Go puts a nop between that and the call at which it recovers.
//
//go:noinline
func element(all []int, i int) (found int) {
	defer func() {
		if recover() != nil {
			found = -1
		}
	}()
	return all[i]
}
