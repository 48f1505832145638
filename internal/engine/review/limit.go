package review

import (
	"cmp"
	"context"
	"fmt"
	"os"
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
	// reserve is how long before the request's own deadline its policies are given up. Past it the server would answer 504.
	reserve = 10 * time.Second
	// fatalHeapBytes is how far an evaluation that does not heed its cancellation may grow the heap.
	fatalHeapBytes = 4 * maxHeapBytes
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
	ctx, cancel := withReserve(ctx)
	defer cancel()
	if ctx.Err() != nil {
		return zero, outOfTime
	}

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
	passed := l.watch(ctx, done)
	switch {
	case ctx.Err() != nil: // which may be why it has ended
		passed = outOfTime
	case passed == "":
		return value, err
	default:
		l.last.Store(passed)
		l.strikes.Add(1)
	}
	go watchAbandoned(done)
	return zero, passed
}

const outOfTime Unavailable = "the policies for this request have used up its time"

func withReserve(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-reserve))
	}
	return context.WithCancel(ctx)
}

// watch waits for an evaluation, and returns the limit that it passed, or "".
func (l *Limiter) watch(ctx context.Context, done <-chan struct{}) Unavailable {
	limit := cmp.Or(l.Time, maxTime)
	samples := time.NewTicker(sampleInterval)
	defer samples.Stop()
	var heap growth
	// Samples are counted, not timed, so that a process which was held up is not taken for a slow policy.
	for range limit / sampleInterval {
		select {
		case <-done:
			return ""
		case <-ctx.Done():
			return outOfTime
		case <-samples.C:
		}
		if heap.exceeds(maxHeapBytes) {
			return Unavailable(fmt.Sprintf("it needs more than %d MiB of memory", maxHeapBytes>>20))
		}
	}
	return Unavailable(fmt.Sprintf("it runs for more than %v", limit))
}

// watchAbandoned ends the process if an evaluation that was given up goes on taking memory.
// Some library code, such as a compiler, cannot be cancelled, and Go has no other way to stop it.
func watchAbandoned(done <-chan struct{}) {
	samples := time.NewTicker(sampleInterval)
	for heap := (growth{}); !heap.exceeds(fatalHeapBytes); {
		select {
		case <-done:
			return
		case <-samples.C:
		}
	}
	fmt.Fprintf(os.Stderr, "kubeverdict: a Gatekeeper or Kyverno policy has taken more than %d MiB of memory, and cannot be stopped\n", fatalHeapBytes>>20)
	os.Exit(2)
}

// growth measures the heap against its size at the first sample.
type growth struct{ start uint64 }

func (g *growth) exceeds(limit uint64) bool {
	now := heapBytes()
	if g.start == 0 {
		g.start = now
	}
	if now <= g.start+limit {
		return false
	}
	runtime.GC() // most of it may be garbage
	return heapBytes() > g.start+limit
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
