// A program for sparktop to watch. It says when it is ready, and ends when its stdin does.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
)

func main() {
	runtime.GOMAXPROCS(3)
	for i := 0; i < 40; i++ {
		go func() {
			for {
				runtime.Gosched()
			}
		}()
	}
	fmt.Fprintf(os.Stderr, "ready with %s.\n", os.Getenv("GODEBUG"))
	io.Copy(io.Discard, os.Stdin)
	if len(os.Args) > 1 {
		panic(os.Args[1])
	}
}
