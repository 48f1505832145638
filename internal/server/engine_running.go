package server

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/server/admit"
	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/crd"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

// runningEngine is an Engine in one Server. It is not started until it is in use, or one of its kinds is.
type runningEngine struct {
	info   EngineInfo
	plugin func() EnginePlugin
	// configurations counts the stored objects that configure it.
	configurations atomic.Int64
	// counted holds each schema.GroupResource whose objects are counted.
	counted sync.Map
	// isAwaited is set while state is loaded that configures it. The Namespaces are stored first, while its policies still wait.
	isAwaited bool
}

func (s *Server) addEngine(engine Engine) {
	running := &runningEngine{info: engine.Describe(), plugin: sync.OnceValue(func() EnginePlugin { return engine.Start(s) })}
	if running.info.Builtin {
		s.platform = running.plugin().(Platform)
	}
	s.engines = append(s.engines, running)
}

func (e *runningEngine) watch(db *store.DB) {
	for _, kind := range e.info.Kinds {
		if kind.Configures() && kind.Kind != "" {
			e.countIn(db, kind.groupResource())
		}
	}
}

func (e *runningEngine) countIn(db *store.DB, resource schema.GroupResource) {
	if _, counted := e.counted.LoadOrStore(resource, true); !counted {
		db.Table(resource).Watch(true, e.count)
	}
}

func (k EngineKind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

func (e *runningEngine) count(old, current *store.Row) {
	switch {
	case old == nil && current != nil:
		e.configurations.Add(1)
	case old != nil && current == nil:
		e.configurations.Add(-1)
	}
}

func (e *runningEngine) inUse() bool {
	return e.info.Builtin || e.configurations.Load() > 0
}

// isAmong reports whether one of some objects configures the engine.
func (e *runningEngine) isAmong(objects []Object) bool {
	return slices.ContainsFunc(objects, func(object Object) bool {
		kind, served := e.info.find(object.GroupVersionKind().GroupKind())
		return served && kind.Configures()
	})
}

func (e *runningEngine) Handles(admission.Operation) bool {
	return true
}

func (e *runningEngine) sees(a admission.Attributes) bool {
	_, ownKind := e.info.find(a.GetKind().GroupKind())
	return ownKind || e.inUse()
}

func (e *runningEngine) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if !e.sees(a) {
		return nil
	}
	return e.plugin().Admit(ctx, a, o)
}

func (e *runningEngine) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if !e.sees(a) {
		return nil
	}
	return e.plugin().Validate(ctx, a, o)
}

func (s *Server) enginePlugins() []admit.Engine {
	plugins := make([]admit.Engine, len(s.engines))
	for i, engine := range s.engines {
		plugins[i] = admit.Engine{Name: engine.info.Name, Builtin: engine.info.Builtin, Webhooks: engine.info.Webhooks, InUse: engine.inUse, Plugin: engine}
	}
	return plugins
}

// mayServe is false for an engine that the cluster is known not to have, since it has none of its CRDs.
func (s *Server) mayServe(engine *runningEngine) bool {
	return engine.info.Builtin || !s.options.CompleteKinds.Has(schema.GroupKind{Group: codec.ExtensionsGroup, Kind: "CustomResourceDefinition"})
}

// engineDefinition returns the CRD that an engine supplies for a kind, or nil.
func (s *Server) engineDefinition(kind schema.GroupKind) *crd.Definition {
	for _, engine := range s.engines {
		served, ok := engine.info.find(kind)
		if !ok || !s.mayServe(engine) {
			continue
		}
		definition := engine.plugin().Definition(kind)
		if definition != nil && served.Configures() { // only now is the resource of a template's kind known
			engine.countIn(s.db, schema.GroupResource{Group: kind.Group, Resource: definition.Spec.Names.Plural})
		}
		return definition
	}
	return nil
}

// engineResources lists what the engines in use serve in place of a CRD. It builds no schema.
func (s *Server) engineResources() []Resource {
	var resources []Resource
	for _, engine := range s.engines {
		if !engine.inUse() || !s.mayServe(engine) {
			continue
		}
		for _, kind := range engine.info.Kinds {
			if kind.Kind == "" || s.crds.Stored(kind.GroupKind()) != nil {
				continue
			}
			resources = append(resources, Resource{
				GroupVersionResource: kind.GroupVersion().WithResource(kind.Resource), Kind: kind.GroupVersionKind,
				Namespaced: kind.Namespaced, Custom: true, FromEngine: true,
				Aliases: append([]string{strings.ToLower(kind.Kind)}, kind.ShortNames...),
			})
		}
	}
	return resources
}

// Engines returns those that the cluster was given, in use or not.
func (s *Server) Engines() Engines {
	return s.options.Engines
}

// EnforcesAudited reports whether engines are to take their policies in audit mode as enforcing.
func (s *Server) EnforcesAudited() bool {
	return s.options.EnforceAudited
}

// EngineReads returns all that the engines may read, as the stored objects configure them.
func (s *Server) EngineReads() Reads {
	var reads Reads
	for _, engine := range s.engines {
		for _, kind := range engine.info.Kinds {
			if engine.inUse() && kind.Configures() && kind.Kind != "" {
				reads = reads.Union(s.options.Engines.Reads(s.Objects(kind.GroupKind(), "")...))
			}
		}
	}
	return reads
}

// reconcileEngines lets the engines' controllers catch up with a write.
func (s *Server) reconcileEngines(resource schema.GroupResource, key store.Key) {
	if s.platform != nil && resource == corev1.Resource("namespaces") {
		s.allocate(key.Name)
	}
	for _, engine := range s.engines {
		if engine.info.Generates && (engine.inUse() || resource == corev1.Resource("namespaces") && engine.isAwaited) {
			engine.plugin().(Generator).Written(resource, key.Namespace, key.Name)
		}
		for _, kind := range engine.info.Kinds {
			switch {
			case kind.groupResource() != resource:
			case kind.Role == RoleNamespace:
				s.makeNamespace(kind.GroupKind(), key.Name)
			case kind.Role == RoleTemplate: // it may define the kind of an object that waits
				s.controllerMu.Lock()
				s.loadDefined()
				s.controllerMu.Unlock()
			}
		}
	}
}
