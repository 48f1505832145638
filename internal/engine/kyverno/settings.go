package kyverno

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kyverno/kyverno/ext/wildcard"
	"github.com/kyverno/kyverno/pkg/config"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// configMap is where Kyverno's chart and manifest put its settings.
var configMap = server.Target{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Namespace: "kyverno", Name: "kyverno"}

// settings is what the ConfigMap says of the requests that no policy sees.
type settings struct {
	// assumed is set if these are the chart's defaults, which the cluster may not have.
	assumed bool
	filters []resourceFilter
	// users, groups, roles and clusterRoles hold patterns to exclude. One that starts with `!` is never excluded.
	users, groups, roles, clusterRoles []string
	// selectors holds those that Kyverno adds to each webhook.
	selectors v1.MatchResources
	// conditions holds the match conditions that it adds, or is nil.
	conditions *review.Validator
	// images has the registry of an image which names none.
	images      config.Configuration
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
	list := func(key string) []string {
		var items []string
		for item := range strings.SplitSeq(data[key], ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items
	}
	s := &settings{
		users: list("excludeUsernames"), groups: list("excludeGroups"), roles: list("excludeRoles"), clusterRoles: list("excludeClusterRoles"),
		images: config.NewDefaultConfiguration(true),
	}
	s.images.Load(&corev1.ConfigMap{Data: data})
	s.interpreter = sync.OnceValue(func() *expr.Interpreter { return expr.NewInterpreter(s.images) })
	for _, found := range filterPattern.FindAllStringSubmatch(data["resourceFilters"], -1) {
		parts := append(strings.Split(found[1], ","), "", "")
		s.filters = append(s.filters, resourceFilter{parts[0], parts[1], parts[2]})
	}
	var selectors v1.MatchResources
	if json.Unmarshal([]byte(data["webhooks"]), &selectors) == nil {
		s.selectors = v1.MatchResources{NamespaceSelector: selectors.NamespaceSelector, ObjectSelector: selectors.ObjectSelector}
	}
	s.conditions = review.WebhookConditions(s.images.GetMatchConditions(), nil)
	return s
}

// whySkipped names what the settings pass over that the request is one of, or returns "".
func (s *settings) whySkipped(ctx context.Context, c *call) (string, error) {
	if s.excludesUser(c) {
		return "the requests of " + c.GetUserInfo().GetName(), nil
	}
	for _, filter := range s.filters {
		inNamespace := wildcard.Match(filter.namespace, c.GetNamespace()) && wildcard.Match(filter.name, c.GetName()) ||
			c.IsNamespace() && wildcard.Match(filter.namespace, c.GetName())
		if inNamespace && c.isOfKind(filter.kind) {
			return "[" + filter.kind + "," + filter.namespace + "," + filter.name + "]", nil
		}
	}
	if s.selectors.NamespaceSelector != nil || s.selectors.ObjectSelector != nil {
		if matched, err := c.Match(s.selectors); matched == nil {
			return "what the selectors of its webhooks leave out", err
		}
	}
	if matches, err := s.conditions.Matches(ctx, c.Request); !matches {
		return "what the match conditions of its webhooks leave out", err
	}
	return "", nil
}

func (s *settings) excludesUser(c *call) bool {
	var excluded, included bool
	match := func(patterns []string, names func() []string) {
		for _, pattern := range patterns {
			pattern, includes := strings.CutPrefix(pattern, "!")
			if matchesAny(strings.TrimSpace(pattern), names()) {
				excluded, included = excluded || !includes, included || includes
			}
		}
	}
	match(s.users, func() []string { return []string{c.GetUserInfo().GetName()} })
	match(s.groups, c.GetUserInfo().GetGroups)
	match(s.roles, func() []string { return c.roles().namespaced })
	match(s.clusterRoles, func() []string { return c.roles().clusterWide })
	return excluded && !included
}

func matchesAny(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return wildcard.Match(pattern, name) })
}

// roles holds those that a user is bound to, anywhere. A Role is written namespace:name.
type roles struct {
	namespaced, clusterWide []string
}

func rolesOf(r *review.Request) func() roles {
	return sync.OnceValue(func() (bound roles) {
		for _, binding := range r.Cluster.Authorizer().Bindings("") {
			switch {
			case !binding.AppliesTo(r.GetUserInfo()):
			case binding.Role.Kind == "Role":
				bound.namespaced = append(bound.namespaced, binding.Namespace+":"+binding.Role.Name)
			default:
				bound.clusterWide = append(bound.clusterWide, binding.Role.Name)
			}
		}
		return bound
	})
}
