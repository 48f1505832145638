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
	// The heap stays at floor until about 10,000 objects are live. Past that it grows by leaps to ceiling, and then to twice what is live.
	floor, ceiling, liveAtFloor = 150 << 20, 520 << 20, 78 << 20
	// The runtime starts as if this much were live.
	initial = 4 << 20
)

func init() {
	// Kubernetes links the profiler, which would otherwise sample allocations that nobody reads.
	runtime.MemProfileRate = 0
	// A server runs long, and within a Pod's limit.
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" && (len(os.Args) < 2 || os.Args[1] != "serve") {
		pace(struct{}{})
	}
}

// pace runs again after each collection, which frees its marker.
func pace(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	live, globals := max(int64(samples[0].Value.Uint64()), initial), int64(samples[1].Value.Uint64())
	goal := floor + 5*max(live-liveAtFloor, 0)
	debug.SetGCPercent(int(100 * (goal - live) / (live + globals))) // The runtime takes the percentage of both.
	debug.SetMemoryLimit(max(ceiling, 2*live))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
