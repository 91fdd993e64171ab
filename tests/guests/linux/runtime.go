// Leans on what Go's runtime needs of Linux: threads, preemption by signal, timers, epoll and fault recovery.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

func dereference(pointer *int) (message any) {
	defer func() { message = recover() }()
	return *pointer
}

func main() {
	var stop atomic.Bool
	go func() {
		for !stop.Load() {
		}
	}()
	time.Sleep(time.Millisecond)
	runtime.GC()
	stop.Store(true)

	reader, writer, _ := os.Pipe()
	go func() {
		for line := 0; line < 200; line++ {
			fmt.Fprintf(writer, "%999d\n", line)
		}
		writer.Close()
	}()
	text, _ := io.ReadAll(reader)
	fmt.Printf("%d %x\n", len(text), sha256.Sum256(text))
	fmt.Println(dereference(nil))

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	fmt.Println(syscall.Kill(os.Getpid(), syscall.SIGUSR1), <-signals)
	os.Exit(4)
}
