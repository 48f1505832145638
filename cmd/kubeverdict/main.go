// Command kubeverdict gives the Kubernetes control plane's own verdict on manifests, with no cluster.
package main

import (
	"os"
	"runtime/debug"

	"github.com/kubeverdict/kubeverdict/internal/cli"
)

func main() {
	// A run is short and allocates fast: collecting less often saves about a third of its time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
