package snapshot

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// exportEngine adds the objects that configure an engine and, if there are any, those that they make it read.
func (e *exporter) exportEngine(ctx context.Context, engine server.Engine) error {
	info, first := engine.Describe(), len(e.Objects)
	kinds, err := e.configuringKinds(info)
	if err != nil {
		return err
	}
	if err := e.exportAll(ctx, kinds...); err != nil || len(e.Objects) == first {
		return err
	}
	for _, kind := range (server.Engines{engine}).Reads(e.Objects[first:]...).Kinds {
		switch {
		case slices.ContainsFunc(info.Settings, func(setting server.Target) bool { return setting.Kind.GroupKind() == kind }):
		case slices.Contains(privateKinds, kind):
			e.Header.Incomplete[kind.String()] = info.Name + " has a policy that reads them, and a snapshot does not hold them all"
		default:
			if err := e.exportAll(ctx, kind.WithVersion("")); err != nil {
				return err
			}
		}
	}
	for _, setting := range info.Settings {
		objects, _, err := e.list(ctx, setting.Kind, setting.Namespace, named(setting.Name))
		if err != nil {
			return err
		}
		e.add(objects)
	}
	return nil
}

// privateKinds are never exported whole.
var privateKinds = []schema.GroupKind{{Kind: "Secret"}, {Kind: "ConfigMap"}}

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// configuringKinds asks the cluster for those that an engine's templates define.
func (e *exporter) configuringKinds(info server.EngineInfo) ([]schema.GroupVersionKind, error) {
	var kinds []schema.GroupVersionKind
	for _, kind := range info.Kinds {
		switch {
		case !kind.Configures():
		case kind.Kind != "":
			kinds = append(kinds, kind.GroupVersionKind)
		default:
			resources, err := e.resourcesOf(kind.GroupVersion())
			if err != nil {
				if err := e.leaveOut(schema.GroupKind{Group: kind.Group, Kind: "*"}, err); err != nil {
					return nil, err
				}
			}
			for _, resource := range resources {
				kinds = append(kinds, kind.GroupVersion().WithKind(resource.Kind))
			}
		}
	}
	return kinds, nil
}
