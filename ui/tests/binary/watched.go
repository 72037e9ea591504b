// A program for sparktop to watch. It says when it is ready, and ends when its stdin does.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
)

var sink atomic.Int64

func main() {
	runtime.GOMAXPROCS(3)
	for i := 0; i < 1000; i++ {
		go func() { select {} }()
	}
	for i := 0; i < 40; i++ {
		go func() {
			for {
				for step := 0; step < 100000; step++ {
					sink.Add(1)
				}
				runtime.Gosched()
			}
		}()
	}
	fmt.Fprintf(os.Stderr, "ready as %d. GODEBUG is %q\n", os.Getpid(), os.Getenv("GODEBUG"))
	io.Copy(io.Discard, os.Stdin)
}
