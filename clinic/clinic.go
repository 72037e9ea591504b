// The programs that run on Go. src/main.rs says how they are named and called.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

const (
	run = 3500 * time.Millisecond
	job = time.Millisecond
)

var start = time.Now()

var programs = []struct {
	arguments string
	run       func()
}{
	// Jobs come faster than they are done. The cure is a semaphore.
	{"backlog.growing sick", func() { flood(1 << 20) }},
	{"backlog.growing cured", func() { flood(8) }},
	// One goroutine does all the jobs. The cure shares them out.
	{"serial sick", func() { takeTurns(2, 1) }},
	{"serial cured", func() { takeTurns(2, 4) }},
	// Far more busy processors than cores. The cure is one for each core.
	{"cpu-starved sick", func() { takeTurns(6*runtime.NumCPU(), 12*runtime.NumCPU()) }},
	{"cpu-starved cured", func() { takeTurns(runtime.NumCPU(), 2*runtime.NumCPU()) }},
	{"healthy.idle well", func() { time.Sleep(run) }},
	{"healthy.busy well", func() { takeTurns(2, 16) }},
	{"healthy.start-stop well", startStop},
}

// flood starts jobs twice as fast as they are done, and lets limit of them be in flight.
func flood(limit int) {
	runtime.GOMAXPROCS(1)
	admitted := make(chan struct{}, limit)
	// Timers bring them, since a goroutine that did would stand in the same queue.
	for due := time.Duration(0); due < run; due += job / 2 {
		time.AfterFunc(due, func() {
			admitted <- struct{}{}
			if running() {
				compute(job)
				runtime.Gosched()
			}
			<-admitted
		})
	}
	time.Sleep(run)
}

func takeTurns(processors, goroutines int) {
	runtime.GOMAXPROCS(processors)
	for i := 0; i < goroutines; i++ {
		go func() {
			for {
				compute(job)
				runtime.Gosched()
			}
		}()
	}
	time.Sleep(run)
}

// startStop does a little serial setting up, and exits while most of a burst is queued.
func startStop() {
	runtime.GOMAXPROCS(2)
	compute(200 * job)
	for i := 0; i < 1000; i++ {
		go compute(job)
	}
	time.Sleep(100 * job)
}

func running() bool {
	return time.Since(start) < run
}

func compute(length time.Duration) {
	for begun := time.Now(); time.Since(begun) < length; {
	}
}

func main() {
	chosen := strings.Join(os.Args[1:], " ")
	for _, program := range programs {
		if chosen == "" {
			fmt.Println(program.arguments)
		} else if chosen == program.arguments {
			program.run()
			return
		}
	}
	if chosen != "" {
		fmt.Fprintln(os.Stderr, "no such program; run without arguments for the list")
		os.Exit(2)
	}
}
