// Command kubeverdict gives the Kubernetes control plane's own verdict on manifests, with no cluster.
package main

import (
	"os"
	_ "time/tzdata" // As in kube-apiserver, a CronJob's timeZone does not depend on the machine.

	"github.com/kubeverdict/kubeverdict/internal/cli"
	_ "github.com/kubeverdict/kubeverdict/internal/gctune"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
