package argo

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// The annotations that Argo CD reads, which include Helm's.
const (
	hookAnnotation       = "argocd.argoproj.io/hook"
	deletionAnnotation   = "argocd.argoproj.io/hook-delete-policy"
	waveAnnotation       = "argocd.argoproj.io/sync-wave"
	optionsAnnotation    = "argocd.argoproj.io/sync-options"
	helmHookAnnotation   = "helm.sh/hook"
	helmDeleteAnnotation = "helm.sh/hook-delete-policy"
	helmWeightAnnotation = "helm.sh/hook-weight"
)

// phase is a part of a sync.
type phase int

const (
	beforeAll phase = iota
	preSync
	mainSync
	postSync
	// afterSync stands for a failure or a deletion, whose hooks meet the objects of a sync.
	afterSync
)

func (p phase) String() string {
	return [...]string{"", "presync", "sync", "postsync", "syncfail"}[p]
}

var (
	argoPhases = map[string]phase{
		"PreSync": preSync, "Sync": mainSync, "PostSync": postSync, "SyncFail": afterSync, "PreDelete": afterSync, "PostDelete": afterSync,
	}
	helmPhases = map[string]phase{
		"pre-install": preSync, "pre-upgrade": preSync, "post-install": postSync, "post-upgrade": postSync, "pre-delete": afterSync, "post-delete": afterSync,
	}
)

// marks holds an object's annotations. One that is no string counts for nothing here, and is refused when the object is sent.
type marks map[string]any

func marksOf(object *unstructured.Unstructured) marks {
	return objpath.Of("metadata", "annotations").Map(object.Object)
}

// list reads an annotation whose values are separated by commas.
func (m marks) list(key string) []string {
	text, _ := m[key].(string)
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

func (m marks) isHook() bool {
	return m[hookAnnotation] != nil || m[helmHookAnnotation] != nil && m[helmHookAnnotation] != "crd-install"
}

// step returns when an object is first sent, or else why it never is.
func (m marks) step() (first step, skipped string) {
	for _, key := range []string{helmWeightAnnotation, waveAnnotation} { // the latter wins
		text, _ := m[key].(string)
		if wave, err := strconv.Atoi(text); err == nil {
			first.wave = wave
		}
	}
	phases := phasesIn(m.list(hookAnnotation), argoPhases)
	skips := slices.Contains(m.list(hookAnnotation), "Skip")
	if len(phases) == 0 && !skips {
		phases = phasesIn(m.list(helmHookAnnotation), helmPhases)
	}
	switch {
	case !m.isHook():
		first.phase = mainSync
	case len(phases) > 0:
		first.phase = slices.Min(phases)
	case skips:
		skipped = "marked for Argo CD to skip"
	default:
		skipped = "a hook that Argo CD never runs"
	}
	return first, skipped
}

func phasesIn(names []string, known map[string]phase) []phase {
	var phases []phase
	for _, name := range names {
		if p, ok := known[name]; ok {
			phases = append(phases, p)
		}
	}
	return phases
}

// Treat implements deployer.Deployer. The annotations of an object that no Application names still show how it is meant to be sent.
func (Deployer) Treat(object *deployment.Object) {
	marksOf(object.Object).applyTo(object, nil)
}

// applyTo says how an object is written, by its own options and by those of its Application.
func (m marks) applyTo(object *deployment.Object, inherited []string) {
	own := m.list(optionsAnnotation)
	has := func(option string) bool { return slices.Contains(own, option) || slices.Contains(inherited, option) }
	switch {
	case has("Replace=true"):
		object.Method = deployment.Replace
	case slices.Contains(own, "ServerSideApply=false"):
		object.Method = deployment.ClientSide
	case has("ServerSideApply=true"):
		object.Method = deployment.ServerSide
	}
	object.Kept = object.Kept || m.isHook() || has("Prune=false")

	// Others live in these, so Argo CD only ever updates them.
	if kind := kindOf(object.Object); kind == namespaceKind || kind == definitionKind {
		return
	}
	deletion := slices.Concat(m.list(deletionAnnotation), m.list(helmDeleteAnnotation))
	outlivesSync := len(deletion) > 0 && !slices.ContainsFunc(deletion, func(policy string) bool { return policy != "HookFailed" && policy != "hook-failed" })
	isForced := slices.Contains(own, "Force=true") // Among an Application's syncOptions it does nothing.
	switch {
	case m.isHook() && !outlivesSync, isForced && object.Method == deployment.Replace:
		object.IfPresent = deployment.Recreate
	case isForced && object.Method != deployment.ServerSide:
		object.IfPresent = deployment.RecreateIfRefused
	}
}
