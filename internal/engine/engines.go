// Package engine lists the admission that real clusters add to Kubernetes' own.
// Each engine is a subpackage that implements server.Engine.
package engine

import (
	"fmt"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/engine/gatekeeper"
	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno"
	"github.com/kubeverdict/kubeverdict/internal/engine/scc"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Platform is a distribution of Kubernetes. The zero value is the one that kubeadm sets up.
type Platform string

// OpenShift adds SCC admission and OpenShift's kinds.
const OpenShift Platform = "openshift"

// ParsePlatform reads a flag or a setting, which may be empty.
func ParsePlatform(name string) (Platform, error) {
	if platform := Platform(name); platform == "" || platform == OpenShift {
		return platform, nil
	}
	return "", fmt.Errorf("unknown platform %q: the only one is %s", name, OpenShift)
}

// Detect returns the platform that an object, which may be nil, shows its cluster to be.
func Detect(object server.Object) Platform {
	if scc.IsDefault(object) {
		return OpenShift
	}
	return ""
}

// PlatformOf returns the platform whose engines these are.
func PlatformOf(engines server.Engines) Platform {
	if slices.ContainsFunc(engines, func(engine server.Engine) bool { return engine.Describe().Name == scc.PluginName }) {
		return OpenShift
	}
	return ""
}

// For returns the engines of a platform, in the order in which they run. If assume is set, its cluster has what every real one is installed with.
func For(platform Platform, assume bool) (engines server.Engines) {
	if platform == OpenShift {
		engines = append(engines, scc.Engine{Assume: assume})
	}
	return append(engines, gatekeeper.Engine{}, kyverno.Engine{})
}
