// Package gctune paces the garbage collector for a run that is short and allocates fast. Import it for its effect.
//
// It acts in init, since Kubernetes' own packages would set off several collections before main. GOGC or GOMEMLIMIT turns it off.
package gctune

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Up to about 10,000 objects the heap stays at floor. Past that it grows by leaps to ceiling, and then to twice what is live.
	floor, ceiling = 120 << 20, 520 << 20
	// The runtime starts as if this much were live.
	initial = 4 << 20
)

func init() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" && (len(os.Args) < 2 || os.Args[1] != "serve") { // a server runs long, and within a Pod's limit
		pace(struct{}{})
	}
}

// pace runs again after each collection, which frees its marker.
func pace(struct{}) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(int64(sample[0].Value.Uint64()), initial)
	debug.SetGCPercent(int(100*max(floor, 5*live-2*floor)/live) - 100)
	debug.SetMemoryLimit(max(ceiling, 2*live))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
