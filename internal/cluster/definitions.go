package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// DefinitionKind is that of a CRD.
var DefinitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// Library holds users' own CRDs, by the kind that they define.
type Library map[schema.GroupKind][]server.Object

// Add keeps a CRD, unless the library has one with the same spec.
func (l Library) Add(definition server.Object) {
	kind := input.DefinedKind(definition)
	if !slices.ContainsFunc(l[kind], func(other server.Object) bool {
		return objpath.Equal(other.Object["spec"], definition.Object["spec"])
	}) {
		l[kind] = append(l[kind], definition)
	}
}

// Supplier makes a CRD for a kind whose own we have not seen, with as many of the versions as it can.
// The origin completes "KIND has the schema of". The CRD is nil if the supplier does not know the kind.
type Supplier func(kind schema.GroupKind, versions []string) (definition *apiextensionsv1.CustomResourceDefinition, origin string)

// Resolver is the one rule by which a kind gets a CRD that its deployment does not bring. It takes the first of:
//
//  1. a CRD from elsewhere in the repository;
//  2. the one that the cluster has already;
//  3. one made from the Go types that we link, or from a catalogue, unless a snapshot shows that the cluster has none.
type Resolver struct {
	Repository Library
	Sources
}

// Sources is where the CRDs come from that neither the repository nor the state has. Each may be nil.
type Sources struct {
	// Linked makes them of Go types, and Catalog of schemas that may be older or newer than the operator.
	Linked, Catalog Supplier
	// Unlisted reports whether a pull has found no schema for a kind.
	Unlisted func(schema.GroupVersionKind) bool
	// KindsOf returns those that the suppliers know in a group. A name in lower case stands for any case.
	KindsOf func(group string) []string
}

// Loan is what a Resolver has installed in one cluster.
type Loan struct {
	resolver Resolver
	cluster  *server.Server
	lent     map[schema.GroupKind]lent
	// asked holds the kinds that have been looked up.
	asked sets.Set[schema.GroupVersionKind]
}

type lent struct {
	target server.Target
	// origin is empty for a user's own CRD.
	origin string
	// supplied is set if one of the Sources made it.
	supplied, fromCatalog bool
	// replaced is set if the cluster had a CRD of that name before.
	replaced bool
}

// Loan starts an empty one.
func (r Resolver) Loan(to *server.Server) *Loan {
	return &Loan{resolver: r, cluster: to, lent: map[schema.GroupKind]lent{}, asked: sets.New[schema.GroupVersionKind]()}
}

// Define serves the kinds whose Go types we link, for a command that reads no repository.
func Define(target *server.Server, kinds ...schema.GroupVersionKind) {
	Resolver{}.Loan(target).Supply(kinds, nil)
}

// Clone returns a loan to go on with under a checkpoint of the cluster.
func (l *Loan) Clone() *Loan {
	return &Loan{resolver: l.resolver, cluster: l.cluster, lent: maps.Clone(l.lent), asked: l.asked.Clone()}
}

// Supply installs a CRD for each of the kinds for which there is one. Those of nearest go before the repository's.
func (l *Loan) Supply(kinds []schema.GroupVersionKind, nearest Library) {
	var order []schema.GroupKind
	versions := map[schema.GroupKind][]string{}
	for _, used := range kinds {
		if l.asked.Has(used) || server.IsBuiltinGroup(used.Group) {
			continue
		}
		l.asked.Insert(used)
		kind := used.GroupKind()
		if versions[kind] == nil {
			order = append(order, kind)
		}
		versions[kind] = append(versions[kind], used.Version)
	}
	for _, kind := range order {
		if _, done := l.lent[kind]; done && l.serves(kind, versions[kind]) {
			continue
		}
		if own := slices.Concat(nearest[kind], l.resolver.Repository[kind]); len(own) > 0 {
			l.lendOwn(kind, versions[kind], own)
		} else if !l.cluster.Defines(kind) && !l.cluster.IsComplete(DefinitionKind) {
			l.lendMade(kind, versions[kind])
		}
	}
}

// lendOwn takes the first of the CRDs that is valid and serves every version in use.
func (l *Loan) lendOwn(kind schema.GroupKind, versions []string, definitions []server.Object) {
	replaced := l.cluster.Has(server.TargetOf(definitions[0]))
	for _, definition := range definitions {
		Install(l.cluster, definition)
		l.lent[kind] = lent{target: server.TargetOf(definition), replaced: replaced}
		if l.serves(kind, versions) {
			return
		}
	}
}

// Install applies a user's CRD as an administrator. One that the server refuses changes nothing.
func Install(target *server.Server, definition server.Object) {
	body, _ := json.Marshal(definition.Object) // It came from JSON.
	target.Do(server.Request{Verb: server.Apply, Target: server.TargetOf(definition), Body: body, Force: true})
}

func (l *Loan) lendMade(kind schema.GroupKind, versions []string) {
	for i, supply := range []Supplier{controller.Definition, l.resolver.Linked, l.resolver.Catalog} {
		if supply == nil || l.Meant(kind) != "" {
			continue
		}
		definition, origin := supply(kind, versions)
		if definition == nil {
			continue
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
		object := &unstructured.Unstructured{Object: fields}
		if err == nil && l.cluster.Load(object) == nil {
			l.lent[kind] = lent{target: server.TargetOf(object), origin: origin, supplied: i > 0, fromCatalog: i > 1}
			return
		}
	}
}

func (l *Loan) serves(kind schema.GroupKind, versions []string) bool {
	return !slices.ContainsFunc(versions, func(version string) bool {
		_, served := l.cluster.Resolve(kind.WithVersion(version))
		return !served
	})
}

// Origin says whose schema a kind has, if its CRD was made up; else it is empty.
func (l *Loan) Origin(kind schema.GroupKind) string {
	return l.lent[kind].origin
}

// InRepository returns the different CRDs that the repository has for a kind.
func (l *Loan) InRepository(kind schema.GroupKind) []server.Object {
	return l.resolver.Repository[kind]
}

// Meant returns the known kind for which another is most likely a slip, or "".
func (l *Loan) Meant(kind schema.GroupKind) string {
	if l.resolver.KindsOf == nil {
		return ""
	}
	known := l.resolver.KindsOf(kind.Group)
	if at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, kind.Kind) }); at >= 0 {
		if name := known[at]; name != kind.Kind && name != strings.ToLower(name) {
			return name
		}
		return ""
	}
	for _, name := range known {
		// Real kinds differ by one letter too, but then they are short, or it is the first letter or a version's digit.
		const shortest = 8
		if len(name) >= shortest && suggest.IsSlip(name, kind.Kind) && strings.EqualFold(name[:1], kind.Kind[:1]) && !strings.ContainsAny(name+kind.Kind, "0123456789") {
			return name
		}
	}
	return ""
}

// IsFromCatalog reports whether a kind's CRD was made of a catalogue's schema.
func (l *Loan) IsFromCatalog(kind schema.GroupKind) bool {
	return l.lent[kind].fromCatalog
}

// IsSupplied reports whether one of the resolver's Sources made a kind's CRD.
func (l *Loan) IsSupplied(kind schema.GroupKind) bool {
	return l.lent[kind].supplied
}

// IsUnlisted reports whether another pull would not bring a kind's schema either.
func (l *Loan) IsUnlisted(kind schema.GroupVersionKind) bool {
	return l.resolver.Unlisted != nil && l.resolver.Unlisted(kind)
}

// Return takes out a kind's lent CRD, to make room for the deployment that brings its own.
func (l *Loan) Return(kind schema.GroupKind) {
	if loaned, ok := l.lent[kind]; ok && !loaned.replaced {
		l.cluster.Drop(loaned.target)
	}
	delete(l.lent, kind)
}
