package builtin

import (
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/server/resourceconfig"
	serverstorage "k8s.io/apiserver/pkg/server/storage"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
)

// defaultVersions is what is served with no --runtime-config. It is shared, and must not be changed.
var defaultVersions = sync.OnceValue(stableVersions)

func stableVersions() *serverstorage.ResourceConfig {
	config := serverstorage.NewResourceConfig()
	for _, scheme := range codec.Schemes() {
		for _, version := range scheme.PrioritizedVersionsAllGroups() {
			if isPrerelease(version.Version) {
				config.DisableVersions(version)
			} else {
				config.EnableVersions(version)
			}
		}
	}
	return config
}

func isPrerelease(version string) bool {
	return strings.Contains(version, "alpha") || strings.Contains(version, "beta")
}

// enabledVersions reads --runtime-config as kube-apiserver does.
func enabledVersions(runtimeConfig map[string]string) (*serverstorage.ResourceConfig, error) {
	if len(runtimeConfig) == 0 {
		return defaultVersions(), nil
	}
	options := serveroptions.APIEnablementOptions{RuntimeConfig: map[string]string{}}
	for key, value := range runtimeConfig {
		switch version, _, _ := strings.Cut(strings.TrimPrefix(key, "api/"), "/"); {
		case version == "v1":
			options.RuntimeConfig["/v1"] = value
		case key != "api/legacy":
			options.RuntimeConfig[key] = value
		}
	}
	schemes := codec.Schemes()
	if err := errors.Join(options.Validate(schemes[0], schemes[1], schemes[2])...); err != nil {
		return nil, err
	}
	config := stableVersions()
	// Each of the three servers reads the flag for its own groups. A second reading of api/all would undo the first's exceptions.
	for _, scheme := range schemes {
		own, err := resourceconfig.MergeAPIResourceConfigs(stableVersions(), options.RuntimeConfig, scheme)
		if err != nil {
			return nil, err
		}
		copyGroups(config, own, scheme)
	}
	if !config.ResourceEnabled(corev1.SchemeGroupVersion.WithResource("namespaces")) {
		return nil, errors.New("no cluster works without the core API; add api/v1=true")
	}
	return config, nil
}

func copyGroups(to, from *serverstorage.ResourceConfig, scheme *runtime.Scheme) {
	versions := scheme.PrioritizedVersionsAllGroups()
	for _, version := range versions {
		to.GroupVersionConfigs[version] = from.GroupVersionConfigs[version]
		if enabled, explicit := from.ExplicitGroupVersionConfigs[version]; explicit {
			to.ExplicitGroupVersionConfigs[version] = enabled
		}
	}
	for resource, enabled := range from.ExplicitResourceConfigs {
		if slices.Contains(versions, resource.GroupVersion()) {
			to.ResourceConfigs[resource], to.ExplicitResourceConfigs[resource] = enabled, enabled
		}
	}
}
