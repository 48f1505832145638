package render

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	maxMemoryBytes  = 768 << 20
	exitOutOfMemory = 42
)

var errOffline = errors.New("nothing is downloaded")

// Serve makes this process a worker, until jobs ends.
func Serve(jobs io.Reader, outputs io.Writer) error {
	// kustomize fetches URLs with the default client, and clones with the git on PATH.
	http.DefaultTransport = offline{}
	if err := os.Setenv("PATH", ""); err != nil {
		return err
	}
	go watchMemory()

	queue := make(chan Job)
	go func() {
		for decoder := json.NewDecoder(jobs); ; {
			var job Job
			if decoder.Decode(&job) != nil {
				os.Exit(0) // also in the middle of a job, so that we do not outlive our parent
			}
			queue <- job
		}
	}()
	for encoder := json.NewEncoder(outputs); ; {
		var output Output
		if job := <-queue; job.Chart != nil {
			output = renderChart(job.Folder, job.Chart)
		} else {
			output = buildKustomization(job.Folder)
		}
		if err := encoder.Encode(output); err != nil {
			return err
		}
	}
}

func watchMemory() {
	debug.SetMemoryLimit(maxMemoryBytes * 3 / 4) // so that garbage does not count
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if metrics.Read(sample); sample[0].Value.Uint64()+sample[1].Value.Uint64() > maxMemoryBytes {
			os.Exit(exitOutOfMemory)
		}
	}
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errOffline
}
