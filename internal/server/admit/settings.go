package admit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/kubeapiserver/options"
	"k8s.io/kubernetes/plugin/pkg/admission/eventratelimit"
	"k8s.io/kubernetes/plugin/pkg/admission/imagepolicy"
	"k8s.io/kubernetes/plugin/pkg/admission/noderestriction"
	"k8s.io/kubernetes/plugin/pkg/admission/security/podsecurity"
	podsecurityv1 "k8s.io/pod-security-admission/admission/api/v1"
)

// Settings says how admission differs from kubeadm's: the default plugins and NodeRestriction.
type Settings struct {
	Enable, Disable []string
	// PodSecurity needs no apiVersion or kind.
	PodSecurity *podsecurityv1.PodSecurityConfiguration
}

func (s Settings) pluginsOff() (sets.Set[string], error) {
	for _, name := range slices.Concat(s.Enable, s.Disable) {
		if !slices.Contains(options.AllOrderedPlugins, name) {
			return nil, fmt.Errorf("unknown admission plugin %q", name)
		}
	}
	for _, name := range []string{imagepolicy.PluginName, eventratelimit.PluginName} {
		if slices.Contains(s.Enable, name) {
			return nil, fmt.Errorf("the admission plugin %s needs a network or a clock, and cannot run offline", name)
		}
	}
	return options.DefaultOffAdmissionPlugins().Delete(noderestriction.PluginName).Delete(s.Enable...).Insert(s.Disable...), nil
}

func (s Settings) configurationOf(plugin string) io.Reader {
	if plugin != podsecurity.PluginName || s.PodSecurity == nil {
		return nil
	}
	configuration := *s.PodSecurity
	configuration.SetGroupVersionKind(podsecurityv1.SchemeGroupVersion.WithKind("PodSecurityConfiguration"))
	data, _ := json.Marshal(configuration) // it holds only strings
	return bytes.NewReader(data)
}
