package review

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// The limits on one evaluation of one policy. Real webhooks give up after 3 to 10 seconds.
const (
	maxTime      = 5 * time.Second
	maxHeapBytes = 512 << 20
	// maxStrikes is how often a policy may pass a limit before it is no longer tried.
	maxStrikes     = 2
	sampleInterval = 10 * time.Millisecond
)

// Unavailable is the error of a policy that needs something which an offline run does not have.
// It is a clause about the policy: "it calls an external service".
type Unavailable string

func (u Unavailable) Error() string { return string(u) }

// Limiter bounds the evaluations of one policy. The zero value is ready for use.
type Limiter struct {
	// Time replaces the usual limit, if it is set.
	Time time.Duration

	strikes atomic.Int32
	last    atomic.Value
}

// Within runs an evaluation, and gives it up with an Unavailable if it passes a limit or panics. The evaluation's
// context is then cancelled, but it may still be running, so it must write to nothing that its caller reads.
func Within[T any](ctx context.Context, l *Limiter, evaluate func(context.Context) (T, error)) (T, error) {
	var zero T
	if l.strikes.Load() >= maxStrikes {
		return zero, l.last.Load().(Unavailable)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()

	var (
		value T
		err   error
		done  = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				err = Unavailable(fmt.Sprintf("the engine's code fails on it: %v", cause))
			}
		}()
		value, err = evaluate(ctx)
	}()
	if passed := l.watch(done); passed != "" {
		l.last.Store(passed)
		l.strikes.Add(1)
		return zero, passed
	}
	return value, err
}

// watch waits for an evaluation, and returns the limit that it passed, or "".
func (l *Limiter) watch(done <-chan struct{}) Unavailable {
	limit := maxTime
	if l.Time > 0 {
		limit = l.Time
	}
	samples := time.NewTicker(sampleInterval)
	defer samples.Stop()
	var heapAtStart uint64
	// Samples are counted, not timed, so that a process which was held up is not taken for a slow policy.
	for range limit / sampleInterval {
		select {
		case <-done:
			return ""
		case <-samples.C:
		}
		if heapAtStart == 0 {
			heapAtStart = heapBytes()
		}
		if heapBytes() > heapAtStart+maxHeapBytes {
			runtime.GC() // most of it may be garbage
			if heapBytes() > heapAtStart+maxHeapBytes {
				return Unavailable(fmt.Sprintf("it needs more than %d MiB of memory", maxHeapBytes>>20))
			}
		}
	}
	return Unavailable(fmt.Sprintf("it runs for more than %v", limit))
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
