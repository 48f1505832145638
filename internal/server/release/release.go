// Package release selects the Kubernetes release that this process emulates.
//
// Upstream keeps its version, feature gates and CEL environments in globals,
// so one process can only ever be one release.
package release

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/go-logr/logr"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/capabilities"
	_ "k8s.io/kubernetes/pkg/features" // registers the gates
	podstorage "k8s.io/kubernetes/pkg/registry/core/pod/storage"
)

const (
	// Linked is the release of k8s.io/kubernetes in go.mod.
	Linked = "1.37.2"
	// Oldest and Newest bound the minor releases that Linked can emulate.
	Oldest, Newest = 34, 37

	// MaxBodyBytes is the API server's limit on a request body.
	MaxBodyBytes = 3 << 20
)

var (
	mu       sync.Mutex
	selected int

	versionPattern = regexp.MustCompile(`^v?1\.(\d\d)(\.\d+)?$`)
)

// Select fixes the release, given as "1.NN"; empty means the newest.
// A second call must name the same one.
func Select(name string) error {
	minor, err := parse(name)
	if err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if selected != 0 {
		if selected != minor {
			return fmt.Errorf("this process already emulates Kubernetes 1.%d and cannot change to 1.%d", selected, minor)
		}
		return nil
	}
	configureGlobals()
	if err := emulate(minor); err != nil {
		return fmt.Errorf("emulating Kubernetes 1.%d: %w", minor, err)
	}
	selected = minor
	return nil
}

// Minor is the selected minor release.
func Minor() int {
	return int(Effective().EmulationVersion().Minor())
}

// Effective is the selected release as upstream describes it.
func Effective() basecompatibility.EffectiveVersion {
	return compatibility.DefaultComponentGlobalsRegistry.EffectiveVersionFor(basecompatibility.DefaultKubeComponent)
}

func parse(name string) (int, error) {
	if name == "" {
		return Newest, nil
	}
	if match := versionPattern.FindStringSubmatch(name); match != nil {
		if minor, _ := strconv.Atoi(match[1]); minor >= Oldest && minor <= Newest {
			return minor, nil
		}
	}
	return 0, fmt.Errorf("unsupported Kubernetes version %q: the range is 1.%d to 1.%d", name, Oldest, Newest)
}

func emulate(minor int) error {
	effective, ok := Effective().(basecompatibility.MutableEffectiveVersion)
	if !ok {
		return fmt.Errorf("%T cannot be changed", Effective())
	}
	emulated := version.MajorMinor(1, uint(minor))
	previous := emulated.SubtractMinor(1)
	effective.SetEmulationVersion(emulated)
	effective.SetMinCompatibilityVersion(previous)
	return utilfeature.DefaultMutableFeatureGate.SetEmulationVersionAndMinCompatibilityVersion(emulated, previous)
}

// configureGlobals sets what kube-apiserver's main would, and takes out the
// waits that only make sense beside other processes.
func configureGlobals() {
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil // one of them sleeps to slow down logging
	podstorage.EvictionsRetry.Duration = 0
	jsonpatch.AccumulatedCopySizeLimit = MaxBodyBytes
	capabilities.Setup(true, 0) // kubeadm allows privileged containers
}
