package podsecurity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/pod-security-admission/policy"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Violation is a field for which a check refuses a Pod.
type Violation struct {
	Path objpath.Path
	// container is the name of the one that has the field, if any does.
	container string
	isMissing bool
	// value is what Kyverno shows, and what an exclusion's values must cover. It may be nil.
	value any
}

// field is the path as Kyverno writes it.
func (v Violation) field() string {
	if v.Path[0].Key == "metadata" {
		return "metadata.annotations[" + v.Path[2].Key + "]"
	}
	return v.Path.String()
}

func (v Violation) texts() []string {
	if list, isList := v.value.([]string); isList {
		return list
	}
	if v.value == nil || v.value == "" {
		return nil
	}
	return []string{fmt.Sprint(v.value)}
}

// control holds the fields that a check reads. In a path, * is each item or key.
type control struct {
	pod, containers []string
	// shared is set if the Pod's spec has the containers' fields too.
	shared bool
	// required is set if each container must have the first of its fields, unless the Pod has it.
	required bool
}

var annotations = []string{"metadata.annotations.*"}

// secured returns fields of a security context.
func secured(fields ...string) []string {
	return prefixed("securityContext.", fields)
}

func prefixed(prefix string, fields []string) (paths []string) {
	for _, field := range fields {
		paths = append(paths, prefix+field)
	}
	return paths
}

var controls = map[policy.CheckID]control{
	"hostNamespaces":            {pod: []string{"spec.hostNetwork", "spec.hostPID", "spec.hostIPC"}},
	"hostPathVolumes":           {pod: []string{"spec.volumes.*.hostPath"}},
	"restrictedVolumes":         {pod: []string{"spec.volumes.*.*"}},
	"sysctls":                   {pod: []string{"spec.securityContext.sysctls.*.name"}},
	"hostPorts":                 {containers: []string{"ports.*.hostPort"}},
	"privileged":                {containers: secured("privileged")},
	"procMount":                 {containers: secured("procMount")},
	"capabilities_baseline":     {containers: secured("capabilities.add")},
	"capabilities_restricted":   {containers: secured("capabilities.drop", "capabilities.add"), required: true},
	"allowPrivilegeEscalation":  {containers: secured("allowPrivilegeEscalation"), required: true},
	"windowsHostProcess":        {containers: secured("windowsOptions.hostProcess"), shared: true},
	"seLinuxOptions":            {containers: secured("seLinuxOptions.type", "seLinuxOptions.user", "seLinuxOptions.role"), shared: true},
	"appArmorProfile":           {containers: secured("appArmorProfile.type"), shared: true, pod: annotations},
	"seccompProfile_baseline":   {containers: secured("seccompProfile.type"), shared: true, pod: annotations},
	"seccompProfile_restricted": {containers: secured("seccompProfile.type"), shared: true, required: true},
	"runAsNonRoot":              {containers: secured("runAsNonRoot"), shared: true, required: true},
	"runAsUser":                 {containers: secured("runAsUser"), shared: true},
}

// locate returns the fields for which a check, which has refused a Pod, does so.
func (c check) locate(pod *corev1.PodTemplateSpec) []Violation {
	root, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod) // a Pod has nothing that JSON cannot hold
	fields := controls[c.id]
	if fields.shared {
		fields.pod = append(prefixed("spec.", fields.containers), fields.pod...)
	}
	var found, missing []Violation
	podSetsIt := false
	for _, pattern := range fields.pod {
		each(root, nil, pattern, func(path objpath.Path, value any) {
			found = append(found, c.judge(path, value, "")...)
			podSetsIt = len(found) == 0
		})
	}
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		each(root, nil, "spec."+list+".*", func(at objpath.Path, value any) {
			container, _ := value.(map[string]any)
			name, _ := container["name"].(string)
			for i, pattern := range fields.containers {
				isSet := false
				each(container, at, pattern, func(path objpath.Path, value any) {
					isSet = true
					found = append(found, c.judge(path, value, name)...)
				})
				if isSet || !fields.required || i > 0 || podSetsIt {
					continue
				}
				absent := Violation{Path: slices.Concat(at, objpath.Of(strings.Split(pattern, ".")...)), container: name, isMissing: true}
				if c.id == "allowPrivilegeEscalation" && container["securityContext"] != nil {
					absent.isMissing, absent.value = false, "nil"
				}
				if len(fields.pod) == 0 {
					found = append(found, absent)
				} else { // where the Pod could set it for them, these come last
					missing = append(missing, absent)
				}
			}
		})
	}
	if len(found) > 0 && c.id == "seccompProfile_restricted" { // it stops at those who set it wrongly
		return found
	}
	return append(found, missing...)
}

// each visits the values at a path with wildcards.
func each(value any, at objpath.Path, pattern string, visit func(objpath.Path, any)) {
	if pattern == "" {
		visit(at, value)
		return
	}
	step, rest, _ := strings.Cut(pattern, ".")
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			each(item, at.Index(i), rest, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if step == "*" || step == key {
				each(value[key], at.Key(key), rest, visit)
			}
		}
	}
}

// judge returns the violation that one field is, or none.
func (c check) judge(path objpath.Path, value any, container string) []Violation {
	key := path[len(path)-1].Key
	if c.id == "restrictedVolumes" && key == "name" || !c.refuses(path, value) {
		return nil
	}
	switch typed := value.(type) {
	case []any:
		refused := sets.New[string]()
		for _, capability := range typed {
			if key == "drop" || c.refuses(path, []any{capability}) {
				refused.Insert(fmt.Sprint(capability))
			}
		}
		value = sets.List(refused)
	case map[string]any:
		if value = nil; c.id == "hostPathVolumes" {
			value = typed["path"]
		}
	}
	return []Violation{{Path: path, container: container, value: value}}
}

// refuses asks the check about a Pod that is beyond reproach but for one field.
func (c check) refuses(path objpath.Path, value any) bool {
	key := path[len(path)-1].Key
	container := map[string]any{
		"name": key[strings.LastIndex(key, "/")+1:], // an annotation may count only for a container that exists
		"securityContext": map[string]any{
			"allowPrivilegeEscalation": false, "runAsNonRoot": true,
			"seccompProfile": map[string]any{"type": "RuntimeDefault"}, "capabilities": map[string]any{"drop": []any{"ALL"}},
		},
	}
	var pod corev1.PodTemplateSpec
	root := put(map[string]any{"spec": map[string]any{"containers": []any{container}}}, asFirstContainer(path), value)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(root.(map[string]any), &pod) // the value came from a Pod
	return !c.run(&pod.ObjectMeta, &pod.Spec).Allowed
}

func asFirstContainer(path objpath.Path) objpath.Path {
	if strings.HasSuffix(path[1].Key, "Containers") {
		return slices.Concat(objpath.Of("spec", "containers"), path[2:])
	}
	return path
}

// put sets a value, and makes what leads to it. Every index is taken for the first.
func put(parent any, path objpath.Path, value any) any {
	switch {
	case len(path) == 0:
		return value
	case path[0].IsIndex:
		items, _ := parent.([]any)
		return []any{put(append(items, nil)[0], path[1:], value)}
	}
	fields, isMap := parent.(map[string]any)
	if !isMap {
		fields = map[string]any{}
	}
	fields[path[0].Key] = put(fields[path[0].Key], path[1:], value)
	return fields
}
