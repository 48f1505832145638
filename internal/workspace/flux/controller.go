package flux

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// The controllers, which are also their field managers.
const (
	kustomizeController = "kustomize-controller"
	helmController      = "helm-controller"
)

// controller is how the repository sets up one of Flux's controllers. The zero value is the newest, with its defaults.
type controller struct {
	// release is the minor version of Flux 2; 0 if nothing pins one.
	release int
	// settings is text that holds its arguments.
	settings string
	// user is the name of its own account.
	user string
}

var (
	fluxRelease = regexp.MustCompile(`^v?2\.(\d+)`)
	// imageRelease reads kustomize-controller v1.N, which came with Flux 2.N, and helm-controller v1.N, with 2.N+3.
	imageRelease   = regexp.MustCompile(`:v([01])\.(\d+)\.`)
	defaultAccount = regexp.MustCompile(`--default-service-account=([a-z0-9.-]+)`)
	customStage    = regexp.MustCompile(`--custom-apply-stage-kinds=([\w./,-]+)`)
)

// controller reads the Deployment that `flux bootstrap` commits, or else what the Flux Operator is told.
func (f followed) controller(name string) controller {
	var deployment appsv1.Deployment
	item := f.site.Find(deployer.Ref{Kind: appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind(), Name: name})
	if item != nil && decode(item, &deployment) && len(deployment.Spec.Template.Spec.Containers) > 0 {
		manager := deployment.Spec.Template.Spec.Containers[0]
		user := serviceaccount.MakeUsername(cmp.Or(deployment.Namespace, bootstrapName), cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, name))
		return controller{release: releaseOfImage(name, manager.Image), settings: strings.Join(manager.Args, " "), user: user}
	}

	if item = f.site.Find(deployer.Ref{Kind: instanceKind, Name: "flux"}); instanceIn(item) == nil {
		item = f.site.Find(deployer.Ref{Kind: helmReleaseKind, Name: "flux-instance"})
	}
	instance, namespace := instanceIn(item), bootstrapName
	if instance != nil {
		namespace = cmp.Or(objpath.Of("spec", "targetNamespace").Text(item.Object.Object), item.Object.GetNamespace(), namespace)
	}
	c := controller{user: serviceaccount.MakeUsername(namespace, name)}
	if name == operatorName { // An instance's settings are for the controllers that it installs.
		return c
	}
	version, _ := objpath.Of("distribution", "version").Get(instance)
	if match := fluxRelease.FindStringSubmatch(fmt.Sprint(version)); match != nil {
		c.release, _ = strconv.Atoi(match[1]) // It is all digits.
		c.release = max(c.release, 1)
	}
	patches, _ := objpath.Of("kustomize", "patches").Get(instance)
	c.settings = fmt.Sprint(patches)
	return c
}

var instanceKind = schema.GroupKind{Group: "fluxcd.controlplane.io", Kind: "FluxInstance"}

// instanceIn returns what an object tells the Flux Operator: a FluxInstance's spec, or the values from which its chart makes one.
func instanceIn(item *input.Item) (instance any) {
	if item == nil || item.Object == nil {
		return nil
	}
	switch item.Object.GroupVersionKind().GroupKind() {
	case instanceKind:
		instance = item.Object.Object["spec"]
	case helmReleaseKind:
		instance, _ = objpath.Of("spec", "values", "instance").Get(item.Object.Object)
	}
	return instance
}

// StartOf returns the folder from which an object tells the Flux Operator to start its cluster, or "".
func StartOf(item *input.Item) string {
	return objpath.Of("sync", "path").Text(instanceIn(item))
}

func releaseOfImage(name, image string) int {
	match := imageRelease.FindStringSubmatch(image)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[2]) // It is all digits.
	switch {
	case match[1] == "0":
		return 1
	case name == helmController:
		return minor + 3
	}
	return max(minor, 1)
}

// gate returns the state of a feature gate, which is otherwise as given.
func (c controller) gate(name string, otherwise bool) bool {
	return strings.Contains(c.settings, name+"=true") || otherwise && !strings.Contains(c.settings, name+"=false")
}

func (c controller) isBefore(release int) bool {
	return c.release != 0 && c.release < release
}

// isStrict reports whether a variable with no value fails a build. Before Flux 2.9 it became empty.
func (c controller) isStrict() bool {
	return c.gate("StrictPostBuildSubstitutions", !c.isBefore(9))
}

// isHelm3 reports whether releases are applied client-side, as they were before Flux 2.8.
func (c controller) isHelm3() bool {
	return c.gate("UseHelm3Defaults", c.isBefore(8))
}

// stageOf numbers the stages in which kustomize-controller applies a Kustomization.
func (c controller) stageOf(kind schema.GroupKind) int {
	var custom []string
	if match := customStage.FindStringSubmatch(c.settings); match != nil {
		custom = strings.Split(match[1], ",")
	}
	switch {
	case kind.Kind == "CustomResourceDefinition", kind.Kind == "Namespace", kind.Kind == "ClusterRole":
		return 1
	case strings.HasSuffix(kind.Kind, "Class"):
		return 2
	case slices.Contains(custom, kind.Group+"/"+kind.Kind), kind.Group == "" && slices.Contains(custom, kind.Kind):
		return 3
	}
	return 4
}

// account returns the service account for an object that names none.
func (c controller) account() string {
	if match := defaultAccount.FindStringSubmatch(c.settings); match != nil {
		return match[1]
	}
	return ""
}
