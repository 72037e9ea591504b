// Faults of goroutines. src/main.rs tells how it is run and marked.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var isSick bool
var garbage [][]byte

type registry struct {
	sync.RWMutex
	names map[int]string
}

func (r *registry) name(id int) string {
	r.RLock() // guilty: reread deadlock
	defer r.RUnlock()
	return r.names[id]
}

func (r *registry) list() {
	if isSick {
		r.RLock()
		defer r.RUnlock()
	}
	time.Sleep(2 * time.Millisecond)
	r.name(1)
}

func (r *registry) rename() {
	r.Lock()
	defer r.Unlock()
	r.names[1] = "new"
}

var state sync.Mutex

func forget() {
	state.Lock() // guilty: unlock deadlock
	if isSick {
		return
	}
	state.Unlock()
}

func watch(stop chan struct{}) {
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	select { // guilty: watchers leak
	case <-stop:
	case <-ticker.C:
	}
}

func startWatcher() {
	stop := make(chan struct{})
	go watch(stop)
	if !isSick {
		close(stop)
	}
}

func drain(events chan int) {
	for {
		select { // guilty: closed spin
		case <-events: // guilty: closed spin
		case <-never:
		}
	}
}

func yield() {
	for {
		if isSick {
			runtime.Gosched() // guilty: gosched spin
		} else {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

var never = make(chan int)

func allocate() {
	for at := 0; ; at++ {
		if isSick {
			garbage[at%len(garbage)] = make([]byte, 256<<10) // guilty: garbage gc-bound
		} else {
			garbage[at%len(garbage)] = garbage[0]
		}
	}
}

func every(pause time.Duration, step func()) {
	for range time.Tick(pause) {
		step()
	}
}

func main() {
	isSick = os.Args[2] == "sick"
	go every(50*time.Millisecond, func() {})
	switch os.Args[1] {
	case "reread":
		names := &registry{names: map[int]string{}}
		go every(5*time.Millisecond, names.list)
		go every(31*time.Millisecond, names.rename)
	case "unlock":
		go every(10*time.Millisecond, forget)
	case "watchers":
		go every(10*time.Millisecond, startWatcher)
	case "closed":
		events := make(chan int)
		if isSick {
			close(events)
		}
		go drain(events)
	case "gosched":
		go yield()
	case "garbage":
		garbage = make([][]byte, 4)
		go allocate()
		go allocate()
	case "crowd": // healthy: crowd
		count := 1000
		if len(os.Args) > 3 {
			count, _ = strconv.Atoi(os.Args[3])
		}
		for ; count > 0; count-- {
			go func() { <-never }()
		}
		fmt.Println(runtime.NumGoroutine())
	}
	select {}
}
