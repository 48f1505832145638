package kyverno

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/kyverno/kyverno/ext/wildcard"
	"github.com/kyverno/kyverno/pkg/config"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// configMap is where Kyverno's chart and manifest put its settings.
var configMap = server.Target{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Namespace: "kyverno", Name: "kyverno"}

// settings is what the ConfigMap says of the requests that no policy sees.
type settings struct {
	config.Configuration
	// assumed is set if these are the chart's defaults, which the cluster may not have.
	assumed bool
	// filters is our own, since Kyverno does not say which one matches.
	filters []resourceFilter
	// namesRoles is set if it excludes users by their roles, which take a while to find.
	namesRoles bool
	// conditions holds the match conditions that Kyverno adds to each webhook, or is nil.
	conditions  *review.Validator
	interpreter func() *expr.Interpreter
}

// resourceFilter is one [kind,namespace,name] of resourceFilters.
type resourceFilter struct {
	kind, namespace, name string
}

// chartDefaults has the filters of Kyverno's chart, less those for Kyverno's own objects outside its namespace.
var chartDefaults = sync.OnceValue(func() *settings {
	s := newSettings(map[string]string{
		"excludeGroups": "system:nodes",
		"resourceFilters": "[*/*,kyverno,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*] [Event,*,*] [Node/*,*,*] " +
			"[APIService/*,*,*] [Binding,*,*] [Pod/binding,*,*] [ReplicaSet/*,*,*]",
	})
	s.assumed = true
	return s
})

func (p *plugin) settings() *settings {
	object := p.cluster.Object(configMap.Kind.GroupKind(), configMap.Namespace, configMap.Name)
	if object == nil && !p.cluster.HoldsAll(configMap.Kind.GroupKind()) {
		return chartDefaults()
	}
	return p.settingsOf.Get(object, func(server.Object) *settings {
		if object == nil {
			return newSettings(nil)
		}
		data, _, _ := unstructured.NestedStringMap(object.Object, "data")
		return newSettings(data)
	})
}

var filterPattern = regexp.MustCompile(`\[([^\[\]]*)\]`)

// newSettings passes over a value that does not parse, as Kyverno does.
func newSettings(data map[string]string) *settings {
	s := &settings{Configuration: config.NewDefaultConfiguration(true), namesRoles: data["excludeRoles"]+data["excludeClusterRoles"] != ""}
	s.Load(&corev1.ConfigMap{Data: data})
	s.interpreter = sync.OnceValue(func() *expr.Interpreter { return expr.NewInterpreter(s) })
	for _, found := range filterPattern.FindAllStringSubmatch(data["resourceFilters"], -1) {
		parts := append(strings.Split(found[1], ","), "", "")
		s.filters = append(s.filters, resourceFilter{parts[0], parts[1], parts[2]})
	}
	s.conditions = review.WebhookConditions(s.GetMatchConditions(), nil)
	return s
}

// whySkipped names what the settings pass over that the request is one of, or returns "".
func (s *settings) whySkipped(ctx context.Context, c *call) (string, error) {
	var held roles
	if s.namesRoles {
		held = c.roles()
	}
	if s.IsExcluded(c.GetUserInfo().GetName(), c.GetUserInfo().GetGroups(), held.namespaced, held.clusterWide) {
		return "the requests of " + c.GetUserInfo().GetName(), nil
	}
	for _, filter := range s.filters {
		inNamespace := wildcard.Match(filter.namespace, c.GetNamespace()) && wildcard.Match(filter.name, c.GetName()) ||
			c.IsNamespace() && wildcard.Match(filter.namespace, c.GetName())
		if inNamespace && c.isOfKind(filter.kind) {
			return "[" + filter.kind + "," + filter.namespace + "," + filter.name + "]", nil
		}
	}
	if hook := s.GetWebhook(); hook != (config.WebhookConfig{}) {
		if matched, err := c.Match(v1.MatchResources{NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector}); matched == nil {
			return "what the selectors of its webhooks leave out", err
		}
	}
	if matches, err := s.conditions.Matches(ctx, c.Request); !matches {
		return "what the match conditions of its webhooks leave out", err
	}
	return "", nil
}

// roles holds, sorted, those that a user is bound to. A Role is written namespace:name.
// A RoleBinding gives a ClusterRole only to the requests in its own namespace.
type roles struct {
	namespaced, clusterWide []string
}

func rolesOf(r *review.Request) func() roles {
	return sync.OnceValue(func() roles {
		namespaced, clusterWide := sets.New[string](), sets.New[string]()
		for _, binding := range r.Cluster.Authorizer().Bindings("") {
			switch {
			case !binding.AppliesTo(r.GetUserInfo()):
			case binding.Role.Kind == "Role":
				namespaced.Insert(binding.Namespace + ":" + binding.Role.Name)
			case binding.Namespace == "" || binding.Namespace == r.GetNamespace():
				clusterWide.Insert(binding.Role.Name)
			}
		}
		return roles{sets.List(namespaced), sets.List(clusterWide)}
	})
}
