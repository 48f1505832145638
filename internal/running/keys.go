package running

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server/kubelet"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file says which keys a ConfigMap or a Secret has, and which of them a Pod asks for.

// keysOf returns those that the manifest of an object, or the order for it, gives. It is nil if they are not known.
func (w *world) keysOf(source finding.Subject) (keys []string) {
	t := cmp.Or(w.named[source], w.promised[source])
	if t == nil {
		return nil
	}
	value := func(path ...string) any {
		found, _ := objpath.Of(path...).Get(t.Object.Object)
		return found
	}
	add := func(path ...string) {
		keys = slices.AppendSeq(keys, maps.Keys(objpath.Of(path...).Map(t.Object.Object)))
	}
	switch {
	case t.kind.Group == "":
		add("data")
		add("stringData")
		add("binaryData")
	case t.Kind == "SealedSecret":
		add("spec", "encryptedData")
		add("spec", "template", "data")
	case t.Kind != "ExternalSecret" || value("spec", "target", "template", "templateFrom") != nil || t.text("spec", "target", "creationPolicy") == "Merge":
	default:
		// A template takes the place of what is fetched, unless it is to be merged with that.
		if add("spec", "target", "template", "data"); keys != nil && t.text("spec", "target", "template", "mergePolicy") != "Merge" {
			break
		}
		if value("spec", "dataFrom") != nil {
			return nil
		}
		fetched, _ := value("spec", "data").([]any)
		for _, entry := range fetched {
			keys = append(keys, objpath.Of("secretKey").Text(entry))
		}
	}
	return keys
}

// lacksKey reports whether an object is known not to have a key. One that is empty, or that something may fill, lacks none.
func (w *world) lacksKey(source finding.Subject, key string) bool {
	keys := w.keysOf(source)
	if keys == nil || slices.Contains(keys, key) || sight.HasPlaceholder(keys...) || containsAny(strings.Join(keys, ""), "{{") {
		return false
	}
	t, resource := cmp.Or(w.named[source], w.promised[source]), strings.ToLower(source.Kind)+"s"
	hasTwoMakers := t.isSentTwice() || w.named[source] != nil && w.promised[source] != nil
	return !hasTwoMakers && t.Holes.Of(sight.Input, sight.Fields) == nil && !t.hasAnnotation("inject", "reflect", "replicat", "generat", "service-account", "patch") &&
		!w.isAskedFor(source) && !w.someWorkloadMay("update", resource, source.Namespace) && !w.someWorkloadMay("patch", resource, source.Namespace)
}

// keysNamedBy returns the places of the keys that go with a reference.
func keysNamedBy(t *thing, ref reference) (places []objpath.Path) {
	holder, at := ref.holder(t), ref.at[:len(ref.at)-1]
	if holder["key"] != nil {
		places = append(places, at.Key("key"))
	}
	items, _ := holder["items"].([]any)
	for i := range items {
		places = append(places, at.Key("items").Index(i).Key("key"))
	}
	return places
}

// subPath is a key that a container mounts by itself. For one that is missing, the kubelet mounts an empty folder.
type subPath struct {
	kind, name, key string
	// at is within the Pod's spec.
	at objpath.Path
}

func subPathsOf(spec *corev1.PodSpec) (paths []subPath) {
	if len(spec.Volumes) == 0 {
		return nil
	}
	kubelet.EachContainer(spec, func(c *corev1.Container, at objpath.Path) {
		for i, mount := range c.VolumeMounts {
			volume := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			if mount.SubPath == "" || volume < 0 {
				continue
			}
			path := subPath{key: mount.SubPath, at: at.Key("volumeMounts").Index(i).Key("subPath")}
			if v := spec.Volumes[volume].ConfigMap; v != nil && v.Items == nil {
				path.kind, path.name = "ConfigMap", v.Name
			} else if v := spec.Volumes[volume].Secret; v != nil && v.Items == nil {
				path.kind, path.name = "Secret", v.SecretName
			} else {
				continue
			}
			paths = append(paths, path)
		}
	})
	return paths
}
