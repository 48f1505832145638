package forgery

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission/plugin/manifest"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// guardPart is an object that a guard needs in order to refuse anything.
type guardPart struct {
	server.Target
	// isParams is set for parameters, and neededToRefuse if the guard lets all pass without the object.
	isParams, neededToRefuse bool
	// isSettings is set for the object that tells an engine what to pass over. It need not be stored.
	isSettings bool
}

// guardName is a binding of an admission policy, or an engine's policy. With no name, it stands for what all of an engine's need.
type guardName struct {
	engine, name string
}

func guardOf(denial trace.PolicyDenial) guardName {
	if denial.Engine == "" {
		return guardName{name: denial.Binding}
	}
	return guardName{denial.Engine, denial.Policy}
}

// guards knows what each guard is made of, what it demands, and who may change it.
type guards struct {
	*world
	parts map[guardName][]guardPart
	// rights holds every right by which one can be changed.
	rights []right
	// trusted holds the keys of the trusted labels.
	trusted sets.Set[string]
	demands map[guardName][]demand
	// exceptionHomes holds the namespaces that Kyverno is told to take exceptions from.
	exceptionHomes []string

	// refusing holds the parts of the guards that have refused a request.
	refusing sets.Set[guardPart]
	reckoning
}

// reckoning is the refusing guards at one moment, and who can take them away.
type reckoning struct {
	count int
	// reckoned holds their parts by namespace, and groups those parts' API groups.
	reckoned map[string][]guardPart
	groups   sets.Set[string]
	// powers holds the outcomes of powerOf, by an actor's key.
	powers map[string]string
}

// isStatic reports whether the API server reads an object from its own disk, where no request can change it.
func isStatic(target server.Target) bool {
	return target.Kind.Group == v1.GroupName && strings.HasSuffix(target.Name, manifest.StaticConfigSuffix)
}

func (w *world) findGuards(labels []*Label) *guards {
	gs := &guards{world: w, parts: map[guardName][]guardPart{}, trusted: sets.New[string](), demands: map[guardName][]demand{}, refusing: sets.New[guardPart]()}
	for _, label := range labels {
		gs.trusted.Insert(label.Key)
	}
	gs.addBindings()
	gs.addEngines()
	gs.exceptionHomes = w.findExceptionHomes()
	kinds := sets.New[schema.GroupVersionKind]()
	for _, parts := range gs.parts {
		for _, part := range parts {
			if !kinds.Has(part.Kind) && !isStatic(part.Target) {
				kinds.Insert(part.Kind)
				gs.rights = slices.Concat(gs.rights, w.rightsOn(part.Kind, "", part.verbs()...), w.rightsToWrite(exceptionKinds[part.Kind.Group]))
			}
		}
	}
	return gs
}

func (part guardPart) verbs() []server.Verb {
	if part.isSettings {
		return append([]server.Verb{server.Create}, editVerbs...)
	}
	return guardVerbs
}

func (gs *guards) addBindings() {
	for _, b := range cluster.Admission(gs.cluster.Server).Bindings {
		if b.Kind != policyBindingKind || b.Policy == nil {
			continue
		}
		parts := []guardPart{{Target: b.Target, neededToRefuse: true}, {Target: b.Policy.Target, neededToRefuse: true}}
		for _, object := range gs.given[b.Policy.ParamKind.GroupKind()] {
			if b.Takes(object) {
				lenient := b.Policy.FailsOpen || b.Params.ParameterNotFoundAction != nil && *b.Params.ParameterNotFoundAction == v1.AllowAction
				parts = append(parts, guardPart{Target: gs.cluster.Canonical(server.TargetOf(object)), isParams: true, neededToRefuse: lenient})
			}
		}
		gs.parts[guardName{name: b.Name}] = parts
	}
}

// addEngines leaves out an engine that is part of the API server, whose objects only ever allow.
func (gs *guards) addEngines() {
	inUse := map[string]server.EngineInfo{}
	for _, object := range gs.cluster.Given {
		engine, kind := gs.cluster.Engines().Find(object.GroupVersionKind().GroupKind())
		if engine == nil || engine.Describe().Builtin {
			continue
		}
		guard := guardName{engine.Describe().Name, object.GetName()}
		switch {
		case kind.GroupKind() == gatekeeperTemplate:
			guard.name = ""
		case kind.Role != server.RolePolicy:
			continue
		}
		inUse[guard.engine] = engine.Describe()
		gs.parts[guard] = append(gs.parts[guard], guardPart{Target: gs.cluster.Canonical(server.TargetOf(object)), neededToRefuse: true})
	}
	for name, info := range inUse {
		for _, target := range settingsOf(info) {
			gs.parts[guardName{engine: name}] = append(gs.parts[guardName{engine: name}], guardPart{Target: target, isSettings: true})
		}
	}
}

// noteRefusal returns the parts that can be changed of the guard that has denied a request in a namespace.
func (gs *guards) noteRefusal(denial trace.PolicyDenial, namespace string) []guardPart {
	parts := slices.DeleteFunc(slices.Clone(gs.parts[guardOf(denial)]), func(part guardPart) bool {
		return isStatic(part.Target) || !part.isParams && part.Namespace != "" && part.Namespace != namespace
	})
	if denial.Engine != "" {
		parts = append(parts, gs.parts[guardName{engine: denial.Engine}]...)
	}
	gs.refusing.Insert(parts...)
	return parts
}

// reckonPowers has powerOf go by all the guards that have refused a request so far. It reports whether there are new ones.
func (gs *guards) reckonPowers() bool {
	if gs.powers != nil && gs.count == gs.refusing.Len() {
		return false
	}
	gs.reckoning = reckoning{gs.refusing.Len(), map[string][]guardPart{}, sets.New[string](), map[string]string{}}
	for part := range gs.refusing {
		gs.reckoned[part.Namespace] = append(gs.reckoned[part.Namespace], part)
		gs.groups.Insert(part.Kind.Group)
	}
	return true
}

// powerOf is the same for two actors who can take the same guards away; "" for one whom RBAC lets change none.
func (gs *guards) powerOf(a *actor) string {
	power, known := gs.powers[a.key()]
	if known {
		return power
	}
	everywhere, namespaces := a.scope(gs.rights...)
	if everywhere {
		namespaces = slices.Collect(maps.Keys(gs.reckoned))
	}
	deeds := sets.New[string]()
	for _, namespace := range namespaces {
		for _, part := range gs.reckoned[namespace] {
			for _, verb := range part.verbs() {
				if gs.permit(a, part.Target, "", verb) != nil {
					deeds.Insert(fmt.Sprint(verb, " ", part.Target))
				}
			}
		}
	}
	for group := range gs.groups {
		for _, p := range gs.mayExcept(a, exceptionKinds[group]) {
			deeds.Insert(fmt.Sprint(p.verb, group, gs.classOfHome(p.target.Namespace)))
		}
	}
	if deeds.Len() > 0 {
		power = gs.classes.ofActor(a, "", false) + strings.Join(sets.List(deeds), ",")
	}
	gs.powers[a.key()] = power
	return power
}
